import sys
from typing import NamedTuple

import pytest

from cmvr_es.cli import main
from tests.processes import open_lab
from tests.terminals import Terminal


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def lab(monkeypatch):
    with open_lab() as lab:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(lab.folder))  # Never the user's own edges.
        yield lab


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `cmvr-es ARGUMENTS` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cmvr-es", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main.cmvr_es()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def terminal():
    terminal = Terminal()
    with terminal.keyboard, terminal.device:
        yield terminal
