"""RecTools' SASRec with sampled softmax, trained on a whole set: its lists as training goes."""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def main(folder: str, epochs: int, every: int, **size: int) -> dict[str, Any]:
    events = pd.read_parquet(Path(folder) / "events.parquet")
    events = events[["user_id", "item_id"]].assign(
        weight=1, datetime=events["timestamp"].dt.tz_localize(None)
    )
    data, users = Dataset.construct(events), events["user_id"].unique()
    torch.manual_seed(0)
    model = SASRecModel(
        n_factors=size["dimensions"],
        n_blocks=size["layers"],
        n_heads=size["heads"],
        session_max_len=size["length"],
        n_negatives=size["negatives"],
        loss="sampled_softmax",
    )
    seconds, checks = 0.0, []
    for _ in range(epochs // every):
        started = time.perf_counter()
        model.fit_partial(data, every, every)
        seconds += time.perf_counter() - started
        lists = model.recommend(users, data, 10, filter_viewed=True, on_unsupported_targets="ignore")
        checks.append([seconds, lists.groupby("user_id")["item_id"].agg(list).to_dict()])
    return {"checks": checks}


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = main(**json.load(sys.stdin))
    print(json.dumps(result))
