"""The steps of a night and their order. The command and the DAG both follow this."""

from collections.abc import Callable
from dataclasses import dataclass

from nightrec.jobs.run import Result, Run, fit_step
from nightrec.models import registry
from nightrec.models.importing import imported
from nightrec.schemas.tables import FALLBACK


@dataclass(frozen=True)
class Step:
    name: str
    job: str
    """As module:function, so that a plan can be read without importing Spark or torch."""
    after: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    optional: bool = False
    """The night goes on if it crashes."""
    reusable: bool = True
    """It is skipped if it has finished, and the steps before it have not run again since."""
    gpu: bool = False

    def __call__(self, run: Run) -> Result:
        job: Callable[..., Result] = imported(self.job)
        return job(run, *self.arguments)


def plan(models: list[str], publish: bool = True, cluster: bool = False) -> list[Step]:
    """With `cluster`, Spark's executors make the users' lists."""
    fits = [
        Step(
            fit_step(name),
            "nightrec.jobs.child:fit_in_child",
            ("walks",),
            (name,),
            optional=name != FALLBACK,
            gpu=name in registry.ON_GPU,
        )
        for name in registry.with_fallback(models)
    ]
    steps = [
        Step("ingest", "nightrec.jobs.spark.ingest:ingest"),
        Step("check", "nightrec.jobs.checks.inputs:check", ("ingest",)),
        Step("graphs", "nightrec.jobs.spark.graphs:build_graphs", ("check",)),
        Step("walks", "nightrec.jobs.spark.walks:write_walks", ("graphs",)),
        *fits,
        Step(
            "rank",
            "nightrec.jobs.spark.ranking:rank" if cluster else "nightrec.jobs.rank:rank",
            tuple(step.name for step in fits),
            gpu=not cluster and any(step.gpu for step in fits),
        ),
        Step("hindsight", "nightrec.jobs.hindsight:hindsight", ("rank",)),
        Step("gate", "nightrec.jobs.checks.tables:gate", ("hindsight",)),
        Step("report", "nightrec.jobs.report.write:report", ("gate",)),
    ]
    # Another run may have published this date since.
    return (
        [*steps, Step("publish", "nightrec.jobs.output.publish:publish", ("report",), reusable=False)]
        if publish
        else steps
    )
