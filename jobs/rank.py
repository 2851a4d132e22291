"""Teach the ranker and judge every model on cut 1. Then write the tables from cut 2."""

import gc
import logging
from collections.abc import Container
from typing import cast

import numpy as np

from nightrec.jobs import storage
from nightrec.jobs.catalogue import load_caps
from nightrec.jobs.datasets import Holdouts, load_dataset, load_holdouts, load_model, with_graphs
from nightrec.jobs.marking import gains, mark
from nightrec.jobs.run import Result, Run, fit_step
from nightrec.jobs.serving import Spread, on_cores, serve
from nightrec.models import registry
from nightrec.models.data import Dataset
from nightrec.models.metrics import Mark
from nightrec.models.popular import Popular
from nightrec.models.ranking import features
from nightrec.models.ranking.panel import Panel
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.rules import Rules
from nightrec.models.ranking.teaching import cross_validate, teach
from nightrec.schemas.config import ListRules
from nightrec.schemas.errors import ModelFailed, StepFailed
from nightrec.schemas.tables import EVERYONE, FALLBACK, HEADLINE

log = logging.getLogger(__name__)

MOST_HEARD = 12_000
HEARD_ROWS = 3_000_000


def rank(run: Run, spread: Spread = on_cores) -> Result:
    """A model that crashes here is left out, and the ranker taught again without it."""
    unheard = (name for name in run.manifest.models if fit_step(name) not in run.manifest.steps)
    left_out = dict.fromkeys(unheard, "its task ended with no word")
    while True:
        try:
            return _rank(run, left_out, spread) | {"left_out": left_out}
        except ModelFailed as failure:
            if failure.model == FALLBACK:
                raise
            log.warning(f"{failure.model} failed: {failure}. The night goes on without it")
            left_out[failure.model] = str(failure)


def _rank(run: Run, without: Container[str], spread: Spread) -> Result:
    ranker, result = _teach_and_judge(run, load_panel(run, 1, without))
    storage.write_record(run.lesson, ranker.lesson)
    log.info(f"Serving {ranker.lesson.choice}")
    gc.collect()  # cut 1's models, before cut 2's are loaded
    served = serve(run, load_panel(run, 2, without), ranker, spread)
    return {"served": ranker.lesson.choice, **result, **served}


def load_panel(run: Run, cut: int, without: Container[str] = ()) -> Panel:
    def fitted(name: str) -> bool:
        step = fit_step(name)
        return name not in without and run.manifest.finished(step) and "skipped" not in run.result(step)

    if not fitted(FALLBACK):
        raise StepFailed(f"`{FALLBACK}` was not fitted, and every list depends on it")
    names = list(filter(fitted, run.manifest.models)) or [FALLBACK]
    # All share one dataset, so that each graph, and each array worked out from the log, is held once.
    graphs = features.GRAPHS.union(*(registry.model_type(name, run.config).graphs for name in names))
    data = with_graphs(load_dataset(run, cut), run, cut, graphs)
    sources = {name: load_model(run, cut, name, data) for name in names}
    popular = cast(Popular, load_model(run, cut, FALLBACK, data))
    rules = load_rules(run, run.config.lists, data, popular)
    return Panel(sources, popular, features.Features(data), run.config.top_k, rules)


def load_rules(run: Run, rules: ListRules, data: Dataset, popular: Popular) -> Rules | None:
    if not rules:
        return None
    return Rules(data, rules.diversity, *load_caps(run, rules.caps, data), popular.overall(data.n_items))


def heard_holdouts(run: Run, panel: Panel) -> Holdouts:
    """As many of the teachers and judges as can have their proposals held at once."""
    most = min(MOST_HEARD, HEARD_ROWS // panel.top_k)
    return Holdouts(*(holdout.sample(most) for holdout in load_holdouts(run, panel.features.data)))


def _teach_and_judge(run: Run, panel: Panel) -> tuple[Ranker, Result]:
    seed = run.config.seed
    teachers, judges = heard_holdouts(run, panel)
    if not teachers:
        log.warning("The holdout has no teachers, so no model could be compared with another")
    run.progress(0, 3, "proposing")
    everyone = teachers.joined(judges)
    proposals, teaching = panel.propose(everyone.users), np.isin(everyone.users, teachers.users)
    run.progress(1, 3, "teaching the ranker")
    heard = proposals[teaching]
    lesson, orders = cross_validate(heard, teachers, seed)
    ranker = teach(lesson, heard, teachers, seed)
    marks = {"teachers": list(mark(heard, ranker, orders, teachers))}
    run.progress(2, 3, "judging")
    heard = proposals[~teaching]
    orders = ranker.orders(heard)
    marks["judges"] = list(mark(heard, ranker, orders, judges))
    verdict = gains(heard, ranker, orders, judges) if judges else {}
    _log_headlines(marks["judges"])
    run.write("metrics", (Mark.columns(found, split, run.manifest.date) for split, found in marks.items()))
    # With the verdict in, the ranker catches up on the judges' events, as every model has.
    return teach(lesson, proposals, everyone, seed), {
        "teachers": len(teachers),
        "judges": len(judges),
        **verdict,
    }


def _log_headlines(marks: list[Mark]) -> None:
    for model, segment, metric, (value, low, high) in marks:
        if (segment, metric) == (EVERYONE, HEADLINE):
            log.info(f"{model}: judges' {HEADLINE} {value:.4f} ({low:.4f} to {high:.4f})")
