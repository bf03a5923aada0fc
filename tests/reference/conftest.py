"""Cases computed by the controllers of inclusionAI/Universal-Manipulation-Exoskeleton, kept outside."""

import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_dir():
    if not (folder := os.environ.get("CMVR_REFERENCE_DIR")):
        pytest.skip("set CMVR_REFERENCE_DIR to the folder of reference cases")
    return Path(folder)


@pytest.fixture(scope="session")
def cases(reference_dir):
    """`cases("leader")` is every case of leader.jsonl, each with its `line` number."""

    def load(name):
        lines = (reference_dir / f"{name}.jsonl").read_text().splitlines()
        assert lines, f"{name}.jsonl has no cases"
        return [{**json.loads(text), "line": line} for line, text in enumerate(lines, start=1)]

    return load
