"""deploy/prometheus and deploy/grafana, with the real Prometheus and the real services."""

import json
import re
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from maldiwatch_cli import simulator
from maldiwatch_cli.demo.lis import Lis
from support.servers.processes import free_port, wait_for
from support.servers.programs import find_program

ROOT = Path(__file__).parents[2]
RULES = (ROOT / "deploy/prometheus/alerts.yml").read_text()
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/maldiwatch.json").read_text())
ALERTS = re.findall(r"- alert: (\w+)", RULES)
PORTS = {"hub": 8750, "worker": 9480, "trainer": 9490}
SELECTOR = re.compile(r"\b(?:maldiwatch_\w+|up)\b(?:\{[^}]*\})?")
REFRESHED = re.compile(r"^maldiwatch_worker_last_refresh_timestamp_seconds (.+)", re.M)
SETTINGS = """
[sites.north]
settle_seconds = 0
lis = {{ address = {port}, test = true }}
[trainer]
interval_seconds = 1
reference_spectra = 12
"""


def promtool(*arguments, **options):
    command = [find_program("promtool", apt="prometheus"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_configuration_is_valid_and_the_rules_pass_their_tests():
    promtool("check", "config", "prometheus.yml", cwd=ROOT / "deploy/prometheus")
    promtool("test", "rules", "alerts.test.yml", cwd=ROOT / "deploy/prometheus")


def test_every_alert_has_a_test_and_a_runbook_entry():
    tests = (ROOT / "deploy/prometheus/alerts.test.yml").read_text()
    assert set(re.findall(r'alertname="(\w+)"', tests)) == set(ALERTS)
    assert re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M) == ALERTS
    assert re.findall(r"runbook.md#(\w+)", RULES) == [alert.lower() for alert in ALERTS]


def get(port, path):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", timeout=60) as reply:
        return reply.read().decode()


@contextmanager
def prometheus(fleet):
    """The shipped files with the fleet's ports, and with minutes of waiting cut to seconds."""
    folder = shutil.copytree(ROOT / "deploy/prometheus", fleet.folder / "prometheus")
    ports = fleet.metrics_ports | {"hub": fleet.page_port}
    moved = {str(usual): ports[name] for name, usual in PORTS.items()}
    config = (folder / "prometheus.yml").read_text().replace("interval: 15s", "interval: 2s")
    config = re.sub(r'(?<=\.1:)\d+(?=")', lambda it: str(moved.get(it[0]) or free_port()), config)
    config = config.replace("targets: []", f'targets: ["127.0.0.1:{ports["north.bench"]}"]')
    (folder / "prometheus.yml").write_text(config)
    hasty = re.sub(r" *for: \w+\n", "", RULES.replace("age_seconds) > 90", "age_seconds) > 20"))
    (folder / "alerts.yml").write_text(hasty)
    port, program = free_port(), find_program("prometheus", conda="prometheus", apt="prometheus")
    flags = "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{port}"
    process = subprocess.Popen([program, *flags, "--log.level=error"], cwd=folder)

    def api(path, **query):
        return json.loads(get(port, f"api/v1/{path}?{urlencode(query)}"))["data"]

    def ready():
        with suppress(OSError):
            return get(port, "-/ready")

    try:
        wait_for(ready)
        yield api
    finally:
        process.kill()
        process.wait()


def shoot(folder, numbers, shift_ppm=0):
    rng, instrument = np.random.default_rng(numbers[0]), simulator.Instrument("a", shift_ppm)
    for number in numbers:
        coli = simulator.culture(f"S{number:05}", simulator.SPECIES[0], rng, resistant=number % 2)
        spot = simulator.SPOTS[number * 29 % 96]
        simulator.write(simulator.acquire(folder / "run", spot, coli, instrument, rng))


def work_a_day(fleet, folder, lis):
    """Enough of everything for each series to exist."""
    shoot(folder, range(14))
    (folder / "broken.mzXML").write_text("<mzXML></mzXML>")
    wait_for(
        lambda: (
            'has_reference{instrument="bench",site="north"} 1' in get(fleet.page_port, "metrics")
        )
    )
    built = time.time()
    wait_for(
        lambda: (
            float(REFRESHED.search(get(fleet.metrics_ports["worker"], "metrics"))[1]) > built + 1
        )
    )
    shoot(folder, range(14, 96))
    wait_for(lambda: len(lis.messages) >= 96)
    table = fleet.folder / "labels.csv"
    rows = (f"S{n:05},Escherichia coli,{'SR'[n % 2]}\n" for n in range(40))
    table.write_text(f"sample_id,organism,ceftriaxone\n{''.join(rows)}")
    fleet.run("labels", "import", table, "--site", "north")


def queries(api):
    """Every expression of the rules and the dashboard, as Grafana would fill it in."""
    rules = [rule for group in api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"] for rule in rules} == set(ALERTS)
    panels = [target["expr"] for p in DASHBOARD["panels"] for target in p.get("targets", ())]
    choices = [SELECTOR.search(each["query"])[0] for each in DASHBOARD["templating"]["list"]]
    for query in (*(rule["query"] for rule in rules), *panels, *choices):
        yield re.sub(r"\$(site|instrument)", ".+", query).replace("$__rate_interval", "1m")


@pytest.fixture
def lis():
    with Lis() as lis:
        yield lis


def test_prometheus_watches_a_fleet(fleet, lis, species_model, resistance_model):
    fleet.settings = SETTINGS.format(port=lis.address.port)
    fleet.run("models", "add", species_model, resistance_model)
    fleet.run("models", "promote", "species", "--site", "north", "--reason", "a test")
    for service in PORTS:
        fleet.add(service)
    folder = fleet.add_agent("north.bench")
    fleet.wait()
    work_a_day(fleet, folder, lis)

    with prometheus(fleet) as api:

        def firing():
            alerts = (alert["labels"] for alert in api("alerts")["alerts"])
            return {(labels["alertname"], labels.get("instrument")) for labels in alerts}

        def absent():
            return [each for each in selectors if not api("query", query=each)["result"]]

        selectors = {found for query in queries(api) for found in SELECTOR.findall(query)}
        # These exist only while a clone is watched, as in tests/hub/collection/test_watching.py.
        selectors -= {"maldiwatch_watched_clone_matches", "maldiwatch_watched_clone_blind"}
        with suppress(AssertionError):
            wait_for(lambda: not absent())
        assert absent() == []
        for query in queries(api):
            assert api("query", query=query)["resultType"] == "vector"
        wait_for(lambda: api("query", query='up{job="maldiwatch-agent"} == 1')["result"])

        shoot(folder, range(100, 130), shift_ppm=400)
        wait_for(lambda: ("MaldiwatchInstrumentDrift", "bench") in firing())
        silent = "MaldiwatchAgentSilent", "bench"
        wait_for(lambda: silent not in firing())
        texts = [get(port, "metrics") for port in fleet.metrics_ports.values()]
        fleet.kill("north.bench")
        wait_for(lambda: silent in firing())

    documented = (ROOT / "docs/metrics.md").read_text()
    for text in texts:
        promtool("check", "metrics", input=text)
        assert not re.search(r"S\d{5}|broken", text)
        names = re.findall(r"# TYPE maldiwatch_(\w+)(?<!_created) ", text)
        assert [name for name in names if f"`{name}`" not in documented] == []
