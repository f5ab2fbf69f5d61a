import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")
pytest_plugins = [
    f"support.{path.parent.name}.{path.stem}"
    for path in sorted(Path(__file__).parents[1].glob("support/*/*.py"))
    if "@pytest.fixture" in path.read_text()
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

HEAVY_FIXTURES = {
    *("postgresql", "rabbitmq", "browser", "start"),
    *("zipapp", "small_disk", "maldiquant"),
}
SLOW = ("system", "deploy", "cli", "agent", "trainer", "core/broker", "hub/web", "hub/monitoring")
SLOW += ("hub/labels/test_fuzzing.py", "core/spectra/readers/test_fuzzing.py")
SLOW += ("hub/reporting/test_histories.py", "core/models/test_markers.py", "hub/validation")


def pytest_addoption(parser):
    about = "leave out the slow tests, and those that need a server, a browser or an install"
    parser.addoption("--quick", action="store_true", help=about)


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and any(collection_path.match(f"tests/{s}") for s in SLOW):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    def is_heavy(item):
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return HEAVY_FIXTURES & {*item.fixturenames, *(v for v in values if isinstance(v, str))}

    if config.getoption("quick"):
        items[:] = [item for item in items if not is_heavy(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test has failed: whatever it lacks should have been there."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr}"
    return report
