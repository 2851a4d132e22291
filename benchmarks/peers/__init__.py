"""Other projects' code, to be timed beside ours. Each script runs in an environment of its own."""

import json
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.common import RESULTS

PYTHON = "python3.11"
"""Most of the peers need numpy 1, which has no build for the project's own Python."""
TORCH = ["torch==2.13.0", "numpy<2", "pyarrow==21.0.0"]
PACKAGES = {
    "pecanpy_walks": ["pecanpy==2.0.9"],
    "gensim_skipgram": ["gensim==4.4.0"],
    "recbole_training": ["recbole==1.2.1", *TORCH],
    "implicit_top_k": ["implicit==0.7.3"],
    "rectools_sasrec": ["rectools[torch]==0.19.0", *TORCH],
}


def peer(script: str, **arguments: object) -> Any:
    """Install it if need be, and run it. Arguments and result travel as JSON."""
    home = RESULTS / "peers" / script
    if not (home / "installed").exists():
        subprocess.run([PYTHON, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *PACKAGES[script]], check=True)
        (home / "installed").touch()
    command = [str(home / "bin" / "python"), str(Path(__file__).with_name(f"{script}.py"))]
    given = json.dumps(arguments, default=str)
    return json.loads(
        subprocess.run(command, input=given, text=True, stdout=subprocess.PIPE, check=True).stdout
    )


def kept(label: str, script: str, **arguments: object) -> Any:
    """For a peer that takes many minutes: its result is kept, so that a second call resumes."""
    path = RESULTS / "peers" / f"{label}.json"
    if not path.exists():
        path.write_text(json.dumps(peer(script, **arguments)))
    return json.loads(path.read_text())
