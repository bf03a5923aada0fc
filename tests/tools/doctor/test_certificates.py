import datetime

import pytest

from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.tools.doctor.certificates import check_certificates
from cmvr_es.tools.doctor.checks import Result
from cmvr_es.wire.tls import write_keys
from tests.tools.doctor.clinic import having, said


@pytest.fixture
def examine(tmp_path):
    for rig in ("ours", "theirs"):
        write_keys(tmp_path / rig, days=100)

    def run(edge="ume", days_on=0, **folders):
        names = ("authority", "certificate", "key")
        keys = TlsSettings(
            **{name: tmp_path / folders.get(name, "ours/ume") / f"{name}.pem" for name in names}
        )
        now = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days_on)
        return {check.name: check for check in check_certificates(keys, edge, now)}

    return run


def test_fresh_keys_pass(examine):
    assert len(having(examine(), Result.PASSED)) == 5


@pytest.mark.parametrize(
    ("defect", "name", "words"),
    [
        ({"key": "nowhere"}, "files", "No such file"),
        ({"key": "ours/planner"}, "files", "not the unencrypted PEM key"),
        ({"authority": "theirs/ume"}, "authority", "did not sign"),
        ({"edge": "robot"}, "role", "the `robot` folder"),
        ({"days_on": 101}, "expiry", "cmvr-es certs"),
        ({"days_on": -40_000}, "expiry", "clock"),
    ],
)
def test_a_defect(examine, defect, name, words):
    checks = examine(**defect)
    assert having(checks, Result.FAILED) == [f"tls.{name}"]
    assert words in said(checks[f"tls.{name}"])
    assert len(having(checks, Result.BLOCKED)) == (4 if name == "files" else 0)


def test_keys_that_expire_soon(examine):
    assert having(examine(days_on=80), Result.WARNING) == ["tls.expiry"]


def test_a_key_that_others_can_read(examine, tmp_path):
    (key := tmp_path / "ours/ume/key.pem").chmod(0o640)
    check = examine()["tls.key_permissions"]
    assert not check.ok
    assert f"chmod 600 {key}" in check.fix


@pytest.mark.parametrize(("allowed", "result"), [(False, Result.FAILED), (True, Result.WARNING)])
def test_a_network_with_no_keys(clinic, monkeypatch, allowed, result):
    monkeypatch.setattr("cmvr_es.base.settings.fields.Address.is_loopback", False)
    clinic.values["link.allow_insecure_network"] = allowed
    assert clinic.examine()["link.tls"].result is result
