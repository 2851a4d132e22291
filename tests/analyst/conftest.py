import shutil

import pytest

from nightrec.jobs.run import Run, run_folder
from tests.analyst.cinema import two_nights


@pytest.fixture(scope="package")
def saved(tmp_path_factory):
    path, run = two_nights(tmp_path_factory.mktemp("cinema"))
    return path, run, shutil.copytree(run.config.output, path.parent / "saved")


@pytest.fixture
def run(saved):
    """The second night, in an output folder that is as the two nights left it."""
    _, run, copy = saved
    shutil.rmtree(run.config.output)
    shutil.copytree(copy, run.config.output)
    return Run.open(run_folder(run.config.output, run.manifest.key))


@pytest.fixture
def path(saved, run):
    return saved[0]
