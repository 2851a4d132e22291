"""Time three layers of propagation, forward and backward, against torch's COO product with autograd:

python -m benchmarks.propagation SET
"""

import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer

from benchmarks.common import command, print_table
from nightrec.jobs.datasets import load_dataset
from nightrec.models.graph import GraphSettings
from nightrec.models.lightgcn import LightGcn
from nightrec.models.propagation import propagate


def main(folder: Path) -> None:
    with TemporaryDirectory() as output:
        data = load_dataset(command(folder / "nightrec.yaml", Path(output), "--models", "popular"), 2)
    model = LightGcn(GraphSettings(), data, seed=0).cpu()
    table = model.table.detach().requires_grad_()
    csr, _ = model.view.normalised(hidden=torch.arange(0))
    coo = torch.sparse_coo_tensor(
        torch.stack([model.view.rows, csr.columns]), csr.values, (len(table),) * 2, check_invariants=True
    ).coalesce()

    def seconds(layers: Callable[[], torch.Tensor]) -> float:
        return min(timeit.repeat(lambda: layers().square().sum().backward(), number=1, repeat=7))

    ours = seconds(lambda: propagate(csr, table, 3)[-1])
    plain = seconds(lambda: torch.sparse.mm(coo, torch.sparse.mm(coo, torch.sparse.mm(coo, table))))
    row = [folder.name, f"{ours * 1000:.0f}", f"{plain * 1000:.0f}", f"{plain / ours:.1f}"]
    print_table(["set", "ours, ms", "COO, ms", "ratio"], [row])


if __name__ == "__main__":
    typer.run(main)
