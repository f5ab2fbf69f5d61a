"""The demo, installed as a user installs it: in a clean environment, away from the checkout."""

import os
import subprocess
import sys
import venv

import pytest

from support.samples.data import ROOT

pytestmark = pytest.mark.timeout(1500)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Both ways share it, since the dependencies take a while. Each replaces maldiwatch whole."""
    folder = tmp_path_factory.mktemp("clean")
    venv.create(folder, with_pip=True)
    return folder


def run(*command, cwd):
    unset = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=unset, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_tells_its_whole_story(source, environment, tmp_path):
    pip = environment / "bin" / "pip"
    run(pip, "uninstall", "--yes", "maldiwatch", cwd=tmp_path)
    run(pip, "install", "--constraint", ROOT / "constraints.txt", source(tmp_path), cwd=tmp_path)
    shown = run(environment / "bin" / "maldiwatch", "demo", "--exit", cwd=tmp_path)
    assert "simulated" in shown.splitlines()[0]
    steps = [": Escherichia coli", "is flat", "ORU^R01", "runs in shadow", "promotes it"]
    steps += ["rolls it back", "signal at bench-2", "raises a cluster", "Done"]
    places = [shown.index(step) for step in steps]
    assert places == sorted(places)
    assert "signal at bench-1" not in shown
