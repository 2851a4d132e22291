"""A model of RecBole's at its defaults, on a whole set: its lists as training goes, and its time to rank."""

import json
import sys
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import Interaction
from recbole.utils import get_model, get_trainer, init_seed
from scipy.sparse import dok_matrix

dok_matrix._update = lambda matrix, cells: matrix._dict.update(cells)  # for LightGCN; SciPy dropped it

FILES = {
    "inter": ("events", {"user_id": "user_id", "item_id": "item_id"}),
    "kg": ("triples", {"head": "head_id", "relation": "relation_id", "tail": "tail_id"}),
    "link": ("links", {"item_id": "item_id", "entity": "entity_id"}),
}
BLOCK_USERS = 1, 4, 16, 64


def configured(folder: Path, model: str) -> Any:
    Path("set").mkdir()
    files = FILES if model == "KGCN" else {"inter": FILES["inter"]}
    for suffix, (name, columns) in files.items():
        table = pd.read_parquet(folder / f"{name}.parquet")[list(columns)]
        table.to_csv(
            f"set/set.{suffix}", sep="\t", index=False, header=[f"{to}:token" for to in columns.values()]
        )
    settings = {
        "data_path": ".",
        "load_col": {suffix: list(columns.values()) for suffix, (_, columns) in files.items()},
        "eval_args": {"split": {"RS": [1, 0, 0]}},
        "use_gpu": False,
    }
    return Config(model, "set", config_dict=settings)


@torch.no_grad()
def ranked(model: Any, seen: torch.Tensor, block: int) -> torch.Tensor:
    """User 0 and item 0 are RecBole's padding."""
    model.eval()
    best = []
    for users in torch.arange(1, len(seen)).split(block):
        scores = model.full_sort_predict(Interaction({"user_id": users})).view(len(users), -1)
        best.append(scores.masked_fill(seen[users], -torch.inf)[:, 1:].topk(10).indices + 1)
    return torch.cat(best)


def main(name: str, folder: str, epochs: int, every: int, rankings: int = 0) -> dict[str, Any]:
    config = configured(Path(folder), name)
    init_seed(config["seed"], config["reproducibility"])
    data = create_dataset(config)
    batches = data_preparation(config, data)[0]
    seen = torch.tensor(batches._dataset.inter_matrix().toarray() > 0)
    model = get_model(name)(config, batches._dataset)
    trainer = get_trainer(config["MODEL_TYPE"], name)(config, model)
    users, items = data.field2id_token["user_id"][1:], data.field2id_token["item_id"]
    seconds, checks = 0.0, []
    for epoch in range(epochs):
        started = time.perf_counter()
        trainer._train_epoch(batches, epoch)
        seconds += time.perf_counter() - started
        if (epoch + 1) % every == 0:
            print(f"epoch {epoch + 1}: {seconds:.0f} s")
            checks.append([seconds, dict(zip(users, items[ranked(model, seen, 64)].tolist(), strict=True))])
    timings = []
    for block in BLOCK_USERS * rankings:
        started = time.perf_counter()
        ranked(model, seen, block)
        timings.append(time.perf_counter() - started)
    return {"checks": checks, "ranking": min(timings, default=None)}


if __name__ == "__main__":
    with (
        TemporaryDirectory() as home,
        chdir(home),
        redirect_stdout(sys.stderr),
    ):  # it writes logs where it runs
        result = main(**json.load(sys.stdin))
    print(json.dumps(result))
