import sys
from pathlib import Path

import pytest

from cmvr_es.cli.console import errors_explained, print_json


def test_output_to_a_full_disk_is_explained_without_a_traceback(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["cmvr-es", "report", "--json"])
    with Path("/dev/full").open("wb", buffering=0) as full, monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", lambda text: full.write(text.encode()))
        with pytest.raises(SystemExit) as ended, errors_explained():
            print_json({})
    assert ended.value.code == 1
    assert capsys.readouterr().err == "The disk is full. Free some space, or send the output elsewhere.\n"
