import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples/pick/learn.py"


@pytest.mark.slow
def test_a_policy_learns_the_pick_from_the_exported_dataset(tmp_path):
    command = [sys.executable, EXAMPLE, tmp_path / "trial", "--demonstrations=20", "--trials=5"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    assert "succeeded in 20 of 20 demonstrations" in done.stdout
    assert int(re.search(r"succeeded on (\d) of 5", done.stdout)[1]) >= 4
