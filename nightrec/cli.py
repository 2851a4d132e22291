"""The `nightrec` command. The heavy imports wait until a command needs them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from nightrec import terminal
from nightrec.extras import require_spark
from nightrec.jobs.text import printable
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import InputError, Refusal, StepFailed, Stop

app = typer.Typer(
    help="Nightly recommendations from interaction logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _day(name: str, meaning: str, default: str | bool = False) -> Any:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=meaning, show_default=default)


ConfigFile = Annotated[Path, typer.Argument(help="The YAML config.")]
Night = Annotated[
    datetime | None,
    _day("--date", "Use the events up to the end of this day.", "the day of the newest event before today"),
]
Output = Annotated[Path | None, typer.Option(metavar="DIR", help="Use this folder, not the config's output.")]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Merge only these models.")]
Publish = Annotated[bool, typer.Option(help="Without it, the tables stay in the run's folder.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Override a gate's judgement, on record. A broken table stays refused."),
]


def _names(models: str | None) -> list[str] | None:
    return None if models is None else [name.strip().lower() for name in models.split(",")]


@contextmanager
def _reporting(level: int = logging.INFO) -> Iterator[None]:
    terminal.show_log(level)
    try:
        yield
    except (Stop, StepFailed, OSError) as stop:
        heading = "Refused" if isinstance(stop, Refusal) else "Error"
        terminal.console.print(printable(f"{heading}: {stop}"), style="red")
        raise typer.Exit(1 if isinstance(stop, OSError) else stop.exit_code) from None


@app.command()
def init(
    log: Annotated[Path, typer.Argument(help="A file, a folder, or a glob in quotes.")],
    config: Annotated[Path, typer.Option(metavar="FILE", help="Where to write.")] = Path("nightrec.yaml"),
    separator: Annotated[str | None, typer.Option(help="Between cells, if it is not a usual one.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as windows-1252, if it is not UTF-8.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the tables are to go.")] = None,
) -> None:
    """Write a commented config for this log, and mark what the log could not tell."""
    with _reporting():
        require_spark()
        from nightrec.init import write_config

        typer.echo(write_config(log, config, output, separator=separator, encoding=encoding), nl=False)


@app.command()
def check(config: ConfigFile, date: Night = None, models: Models = None, output: Output = None) -> None:
    """Say what a run would read and train. Nothing is written."""
    with _reporting(logging.WARNING):
        require_spark()
        from nightrec.check import check

        for line in check(load_config(config, output), date.date() if date else None, _names(models)):
            terminal.answers.print(printable(line))


@app.command()
def run(
    config: ConfigFile,
    date: Night = None,
    models: Models = None,
    publish: Publish = True,
    force: Force = False,
    cold: Annotated[bool, typer.Option("--cold", help="Start from no earlier night's models.")] = False,
    output: Output = None,
) -> None:
    """Run one night, with no scheduler."""
    from nightrec.night import run_night

    with _reporting():
        day = date.date() if date else None
        run_night(load_config(config, output), day, _names(models), publish, force, terminal.watch, cold)


@app.command()
def backfill(
    config: ConfigFile,
    first: Annotated[datetime, _day("--from", "The first date.")],
    last: Annotated[datetime, _day("--to", "The last date, which is included.")],
    models: Models = None,
    publish: Publish = True,
    force: Force = False,
    newest_first: Annotated[bool, typer.Option("--newest-first", help="Begin at the last date.")] = False,
    output: Output = None,
) -> None:
    """Run each date from a cold start. One that is refused does not stop the others."""
    from nightrec import night

    with _reporting():
        settings, options = load_config(config, output), (_names(models), publish, force, terminal.watch)
        if stopped := night.backfill(settings, first.date(), last.date(), *options, newest_first):
            gravest = min(stopped.values(), key=lambda stop: stop.exit_code)
            reasons = [f"{day}: {stop}" for day, stop in stopped.items()]
            raise type(gravest)("\n".join(["these dates did not get through:", *reasons]))


@app.command()
def rollback(config: ConfigFile, output: Output = None) -> None:
    """Withdraw the live run. The run that was live before it is live again."""
    from nightrec.jobs.output import publish

    with _reporting():
        ledger = publish.rollback(load_config(config, output))
        terminal.answers.print(f"Withdrew {ledger.withdrawn[-1]}\nLive: {ledger.live}")


@app.command()
def status(config: ConfigFile, output: Output = None) -> None:
    """Show the dates published, their metrics, and what is live."""
    from nightrec.status import status

    with _reporting():
        for part in status(load_config(config, output)):
            terminal.answers.print(part)


@app.command()
def explain(
    config: ConfigFile,
    user: Annotated[str, typer.Argument(help="An id, as the tables have it.")],
    date: Annotated[datetime | None, _day("--date", "A published date.", "the live one")] = None,
    top: Annotated[int, typer.Option(min=1, max=1000, help="How much of the list to show.")] = 10,
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to draw the paths.", show_default="explain-USER.svg"),
    ] = None,
    output: Output = None,
) -> None:
    """Show a user's history, their list and its reasons, and draw the paths between them."""
    from nightrec.explain import explain

    with _reporting():
        for part in explain(load_config(config, output), user, date.date() if date else None, top, picture):
            terminal.answers.print(part)


@app.command()
def forget(config: ConfigFile, output: Output = None) -> None:
    """Remove the rows of the users in inputs.forget from all that is stored."""
    with _reporting():
        require_spark()
        from nightrec.jobs.output.forget import forget
        from nightrec.jobs.spark.ingest import forgotten_ids
        from nightrec.status import erased

        settings = load_config(config, output)
        if not settings.inputs.forget:
            raise InputError("name a table of user_id as `inputs.forget`, so that new runs forget them too")
        if not settings.output.is_dir():
            raise InputError(f"nothing is stored in {settings.output}")
        users = forgotten_ids(settings)
        for line in erased(settings, len(users), forget(settings, users)):
            terminal.answers.print(line)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put the shop.")] = Path("demo"),
    output: Output = None,
) -> None:
    """Generate a small shop, run a night on it, and show some lists."""
    from nightrec.demo import generate_shop, sample_lists
    from nightrec.night import run_night

    with _reporting():
        require_spark()
        config = load_config(generate_shop(folder), output)
        terminal.console.print(sample_lists(run_night(config, watch=terminal.watch)))
        terminal.console.print(f"The tables are in {config.output / 'latest'}")
        terminal.console.print(f"The report is {config.output / 'latest' / 'report.html'}")
