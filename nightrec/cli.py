"""The `nightrec` command. The heavy imports wait until a command needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from nightrec import terminal
from nightrec.schemas.errors import Refusal, StepFailed, Stop

app = typer.Typer(
    help="Nightly recommendations from interaction logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Output = Annotated[Path | None, typer.Option(metavar="DIR", help="Write here, not to the config's output.")]


@contextmanager
def _reporting() -> Iterator[None]:
    terminal.show_log()
    try:
        yield
    except (Stop, StepFailed) as stop:
        terminal.console.print(f"{'Refused' if isinstance(stop, Refusal) else 'Error'}: {stop}", style="red")
        raise typer.Exit(stop.exit_code) from None


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="The YAML config.")],
    date: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="Use the events up to the end of this day.",
            show_default="the day of the newest event before today",
        ),
    ] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Merge only these models.")] = None,
    publish: Annotated[bool, typer.Option(help="Without it, the tables stay in the run's folder.")] = True,
    force: Annotated[
        bool,
        typer.Option("--force", help="Override a gate's judgement, on record. A broken table stays refused."),
    ] = False,
    output: Output = None,
) -> None:
    """Run one night, with no scheduler."""
    from nightrec.night import run_night
    from nightrec.schemas.config import load_config

    names = None if models is None else [name.strip().lower() for name in models.split(",")]
    with _reporting():
        run_night(
            load_config(config, output), date.date() if date else None, names, publish, force, terminal.watch
        )


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put the shop.")] = Path("demo"),
    output: Output = None,
) -> None:
    """Generate a small shop, run a night on it, and show some lists."""
    from nightrec.demo import generate_shop, sample_lists
    from nightrec.night import run_night
    from nightrec.schemas.config import load_config

    with _reporting():
        config = load_config(generate_shop(folder), output)
        terminal.console.print(sample_lists(run_night(config, watch=terminal.watch)))
        terminal.console.print(f"The tables are in {config.output / 'latest'}")
