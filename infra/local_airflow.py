"""A real Airflow on this machine, listening on loopback alone.

`airflow standalone` will not do: its log servers listen on every interface.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from nightrec import terminal
from nightrec.demo import generate_shop

HOST, USER, GPU = "127.0.0.1", "admin", "gpu"
DAGS = Path(__file__).resolve().parents[1] / "dags"
SERVICES = [["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]]


@dataclass(frozen=True)
class Airflow:
    home: Path
    url: str
    password: str
    processes: list[subprocess.Popen[bytes]]

    def call(self, method: str, path: str, body: object = None) -> Any:
        """One request to Airflow's REST API."""
        with httpx.Client(base_url=self.url, timeout=30, trust_env=False) as client:
            login = client.post("/auth/token", json={"username": USER, "password": self.password})
            headers = {"Authorization": f"Bearer {login.raise_for_status().json()['access_token']}"}
            return (
                client.request(method, f"/api/v2/{path}", json=body, headers=headers)
                .raise_for_status()
                .json()
            )

    def wait_for[T](self, answer: Callable[[], T | None], seconds: float, pause: float = 2) -> T:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if any(process.poll() is not None for process in self.processes):
                raise RuntimeError(f"a part of Airflow stopped: see the .log files in {self.home}")
            with suppress(httpx.TransportError):
                if found := answer():
                    return found
            time.sleep(pause)
        raise TimeoutError(f"Airflow gave no answer in {seconds} s: see the .log files in {self.home}")

    def finished(
        self, dag: str, run_id: str = "", day: date | str = "", seconds: float = 1200, pause: float = 2
    ) -> dict[str, Any]:
        """Wait for the first run whose id and logical date begin so, and return it."""

        def ended() -> dict[str, Any] | None:
            runs = self.call("GET", f"dags/{dag}/dagRuns")["dag_runs"]
            over = (run for run in runs if run["state"] in ("success", "failed"))
            named = (run for run in over if run["dag_run_id"].startswith(run_id))
            return next((run for run in named if str(run["logical_date"]).startswith(str(day))), None)

        return self.wait_for(ended, seconds, pause)


@contextmanager
def local_airflow(
    home: Path, configs: list[Path], port: int = 0, dags: Path = DAGS, tasks_at_once: int = 1
) -> Iterator[Airflow]:
    """Runs until the block ends. Port 0 takes any free one. On a real log, one task uses every core."""
    with socket.create_server((HOST, port)) as probe:
        port = probe.getsockname()[1]
    home = home.resolve()
    home.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)  # it holds the password and Airflow's signing keys
    passwords = home / "passwords.json"
    if not passwords.exists():
        passwords.write_text(json.dumps({USER: secrets.token_urlsafe(12)}))
    url = f"http://{HOST}:{port}"
    environment = {
        # An inherited setting could point this Airflow at a real database.
        **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
        "NIGHTREC_CONFIGS": os.pathsep.join(str(config.resolve()) for config in configs),
        "NIGHTREC_GPU_POOL": GPU,
        "NIGHTREC_GPU_QUEUE": GPU,  # the local executor serves every queue
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": str(tasks_at_once),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "300",  # each parse takes from a task's cores
    }

    def start(*arguments: str) -> subprocess.Popen[bytes]:
        with (home / f"{arguments[0]}.log").open("ab") as log:
            command = [sys.executable, "-m", "airflow", *arguments]
            return subprocess.Popen(
                command, env=environment, cwd=home, stdout=log, stderr=log, start_new_session=True
            )

    for setup in (["db", "migrate"], ["pools", "set", GPU, "1", "One training a card"]):
        if start(*setup).wait():
            raise RuntimeError(f"Airflow could not set up its database: see {home / setup[0]}.log")
    airflow = Airflow(home, url, json.loads(passwords.read_text())[USER], [])
    with ExitStack() as running:
        for service in SERVICES:
            airflow.processes.append(start(*service))
            running.callback(_stop, airflow.processes[-1])
        airflow.wait_for(lambda: airflow.call("GET", "dags")["total_entries"] >= len(configs), 180)
        yield airflow


def _stop(process: subprocess.Popen[bytes]) -> None:
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, request)
            process.wait(10)


def main(
    configs: Annotated[list[Path] | None, typer.Option("--config", envvar="NIGHTREC_CONFIGS")] = None,
    port: int = 8080,
) -> None:
    """Start Airflow with the demo shop, and with any configs given."""
    terminal.show_log()
    for request in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, signal.default_int_handler)
    demo = generate_shop(Path("demo")).resolve()
    print("Starting Airflow...", flush=True)
    try:
        with local_airflow(
            Path(".airflow"), list({demo, *(path.resolve() for path in configs or ())}), port
        ) as airflow:
            print(f"Airflow is at {airflow.url} (Ctrl-C stops it)")
            print(f"Log in as {USER}, with the password {airflow.password}", flush=True)
            airflow.wait_for(lambda: None, float("inf"))
    except KeyboardInterrupt:
        pass
    except (OSError, RuntimeError) as error:
        sys.exit(f"Airflow on port {port} failed: {error}")


if __name__ == "__main__":
    typer.run(main)
