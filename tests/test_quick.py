import subprocess
import sys

from support.samples.data import ROOT


def test_the_quick_tests_need_no_r():
    listing = "--quick", "--collect-only", "--quiet", "tests/core/spectra/test_steps.py"
    names = subprocess.check_output([sys.executable, "-m", "pytest", *listing], cwd=ROOT, text=True)
    assert "test_steps.py::" in names
    assert "maldiquants" not in names
