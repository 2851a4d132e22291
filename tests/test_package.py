"""What is declared, pinned, shipped and documented agrees with the code."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from docs.generate import pages

ROOT = Path(__file__).parents[1]
FOLDERS = "nightrec", "jobs", "models", "schemas"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
DECLARED = [
    *PROJECT["dependencies"],
    *(each for extra in PROJECT["optional-dependencies"].values() for each in extra),
]
PINS = {
    canonicalize_name(name): version
    for name, version in re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.M)
}
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_the_pins_are_just_what_pyproject_leads_to():
    waiting, met = list(map(Requirement, [*DECLARED, *PYPROJECT["dependency-groups"]["dev"]])), set()
    while waiting:
        name = canonicalize_name((wanted := waiting.pop()).name)
        assert wanted.specifier.contains(PINS[name], prereleases=True), wanted
        for extra in {"", *wanted.extras}:
            if (name, extra) not in met:
                met.add((name, extra))
                needs = map(Requirement, metadata.requires(name) or ())
                waiting += [
                    each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})
                ]
    assert PINS.keys() - {name for name, _ in met} == set()


def test_every_library_that_the_package_imports_is_declared():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    libraries = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    declared = {canonicalize_name(Requirement(each).name) for each in DECLARED}
    declared |= {"nightrec", "py4j", "apache-airflow-task-sdk"}  # parts of pyspark and Airflow
    providers = metadata.packages_distributions() | {"nightrec": ["nightrec"]}
    assert {
        name for name in libraries if not declared & set(map(canonicalize_name, providers[name]))
    } == set()


@pytest.mark.slow
def test_the_wheel_has_every_file_of_the_package_under_the_one_name(tmp_path):
    source, caches = tmp_path / "source", shutil.ignore_patterns("__pycache__")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=caches)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    files = (source / "nightrec").rglob("*", recurse_symlinks=True)
    wanted = {str(file.relative_to(source)) for file in files if file.is_file()}
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
    assert "nightrec/jobs/report/templates/report.css" in wanted


def test_the_generated_pages_are_up_to_date():
    assert {path: path.read_text() for path in pages()} == pages(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_of_the_manual_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
