"""What must hold of the Compose file, read as YAML with no Docker."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "infra/deploy"
COMPOSE, DOCKERFILE = (DEPLOY / "compose.yaml").read_text(), (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
EXAMPLE = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / ".env.example").read_text(), re.MULTILINE))
SECRET = re.compile("(PASSWORD|SECRET|KEY|AUTH)$")


def option(service, name):
    found = re.search(rf"--{name} (\S+)", str(service.get("command")))
    return found and found[1]


def pins(path):
    return {name.lower() for name in re.findall(r"^([\w.-]+)==", path.read_text(), re.MULTILINE)}


WORKERS = {option(each, "queues"): each for each in SERVICES.values() if option(each, "queues")}


def test_only_the_ui_is_published_and_on_loopback():
    ports = [(name, port) for name, service in SERVICES.items() for port in service.get("ports", ())]
    assert [(name, port.split(":")[0]) for name, port in ports] == [("api-server", "127.0.0.1")]
    assert not any("network_mode" in service for service in SERVICES.values())


def test_every_secret_must_be_set_and_the_example_sets_none():
    settings = [pair for service in SERVICES.values() for pair in service.get("environment", {}).items()]
    secrets = [value for name, value in settings if SECRET.search(name)]
    secrets += re.findall(r"://\w*:(.*)@", COMPOSE)
    assert secrets
    for secret in secrets:
        required = re.fullmatch(r"\$\{(\w+):\?[^}]*\}", secret)
        assert required, secret
        assert EXAMPLE[required[1]] == ""


def test_the_example_names_every_variable():
    assert set(re.findall(r"\$\{(\w+)", COMPOSE)) == set(EXAMPLE)


def test_each_pool_is_made_with_as_many_slots_as_a_worker_that_always_starts():
    slots = dict(re.findall(r"airflow pools set (\w+) (\d+)", SERVICES["prepare"]["command"][-1]))
    told = SERVICES["dag-processor"]["environment"]
    places = {"default_pool": "default", told["NIGHTREC_GPU_POOL"]: told["NIGHTREC_GPU_QUEUE"]}
    assert slots == {pool: option(WORKERS[queue], "concurrency") for pool, queue in places.items()}
    assert not any({"profiles", "deploy"} & worker.keys() for worker in WORKERS.values())
    assert SERVICES["scheduler"]["environment"]["AIRFLOW__CORE__EXECUTOR"] == "CeleryExecutor"


def test_the_card_goes_to_the_worker_of_the_gpu_queue():
    (name,) = yaml.safe_load((DEPLOY / "compose.gpu.yaml").read_text())["services"]
    assert option(SERVICES[name], "queues") == SERVICES[name]["environment"]["NIGHTREC_GPU_QUEUE"]


def test_every_part_of_airflow_has_the_same_settings():
    shared = SERVICES["prepare"]["environment"].items()
    for service in SERVICES.values():
        if "airflow " in str(service.get("command")):
            assert shared <= service["environment"].items()


def test_whatever_reads_the_data_sees_it_at_the_path_it_has_on_the_host():
    def data(service):
        (mount,) = (volume for volume in service["volumes"] if volume["type"] == "bind")
        assert mount["source"] == mount["target"]
        assert mount["source"].startswith("${NIGHTREC_DATA:?")
        return mount

    assert data(SERVICES["dag-processor"])["read_only"]
    assert not any(data(each).get("read_only") for each in (*WORKERS.values(), SERVICES["spark-worker"]))


def test_the_driver_and_the_cluster_have_the_same_spark_and_python():
    assert WORKERS["default"]["build"] == SERVICES["spark-worker"]["build"]
    assert WORKERS["default"]["build"] == SERVICES["spark-master"]["build"]


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_pinned_watched_and_not_root(name):
    service = SERVICES[name]
    assert service["init"]
    if name != "prepare":
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["test"]
    if "image" in service:
        assert re.search(r":\d+\.\d+", service["image"])
        assert service["user"] not in ("root", "0")
    else:
        (stage,) = re.findall(rf" AS {service['build']['target']}\n(.*?)(?:\nFROM|\Z)", DOCKERFILE, re.DOTALL)
        assert re.findall(r"^USER (\S+)", stage, re.MULTILINE)[-1] == "nightrec"


def test_the_added_pins_neither_repeat_the_projects_nor_overwrite_pyspark():
    added = pins(DEPLOY / "requirements.txt")
    assert "apache-airflow-providers-celery" in added
    assert not added & pins(ROOT / "requirements.txt")
    assert not any("spark" in name for name in added)


def test_the_build_context_has_what_the_package_links_to_and_no_secret():
    everything, *rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    kept = [ROOT / rule[1:] for rule in rules if rule.startswith("!")]
    assert everything == "*"
    assert {path.resolve() for path in (ROOT / "nightrec").iterdir() if path.is_symlink()} <= set(kept)
    assert all(path.exists() and not (DEPLOY / ".env").is_relative_to(path) for path in kept)
