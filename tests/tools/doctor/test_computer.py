"""The interface, the bus load and the timing."""

import os

import pytest

from cmvr_es.tools.doctor.checks import Result
from cmvr_es.tools.doctor.interface import list_links
from cmvr_es.tools.doctor.timing import measure_wake_ups
from tests.tools.doctor.clinic import PUNCTUAL, having, said

FAILED, WARNING, PASSED = Result.FAILED, Result.WARNING, Result.PASSED


@pytest.mark.parametrize(
    ("part", "defect", "name", "result", "words", "is_probed"),
    [
        ("link", {"ifname": "can7"}, "interface", FAILED, "has can7, can1", False),
        ("link", {"link_type": "ether"}, "interface", FAILED, "no CAN interface can0", False),
        ("link", {"flags": ["NOARP"]}, "up", FAILED, "sudo ip link set can0 up", False),
        ("link", {"mtu": 16}, "fd", FAILED, "dbitrate 5000000 fd on", False),
        ("can", {"ctrlmode": ["FD", "LISTEN-ONLY"]}, "fd", FAILED, "listen-only off", False),
        ("can", {"bittiming": {"bitrate": 500_000}}, "bit_rates", FAILED, "bitrate 1000000", True),
        ("can", {"data_bittiming": {"bitrate": 4_000_000}}, "bit_rates", WARNING, "can_br", True),
        ("can", {"data_bittiming": {}}, "bit_rates", FAILED, "not both set", True),
        ("can", {"bittiming": {}, "bittiming_bitrate": 1_000_000}, "bit_rates", PASSED, "1 and 5", True),
        ("can", {"data_bittiming": {"bitrate": 2_000_000}}, "load", FAILED, "rate_hz to 555 or less", True),
        ("link", {"txqlen": 7}, "queue", FAILED, "txqueuelen 10", True),
        ("link", {"txqlen": 1000}, "queue", WARNING, "txqueuelen 10", True),
        ("link", {"qdisc": "fq_codel"}, "queue", FAILED, "root pfifo_fast", True),
        ("can", {"restart_ms": 100}, "restart", WARNING, "restart-ms 0", True),
        ("can", {"restart_ms": 1000}, "restart", PASSED, "restart-ms 1000", True),
        ("can", {"berr_counter": {"tx": 8, "rx": 0}}, "errors", WARNING, "tx error counter 8", True),
        ("can", {"state": "ERROR-PASSIVE"}, "errors", FAILED, "terminator", True),
        ("can", {"state": "BUS-OFF"}, "errors", FAILED, "sudo ip link set can0 down", False),
        ("link", {"linkinfo": {"info_kind": "vcan"}}, "bit_rates", Result.SKIPPED, "virtual", True),
        ("values", {"servo.rate_hz": 1000}, "load", WARNING, "up to 89%", True),
    ],
)
def test_an_interface_defect(clinic, part, defect, name, result, words, is_probed):
    getattr(clinic, part).update(defect)
    checks = clinic.examine()
    assert checks[f"right.{name}"].result is result
    assert words in said(checks[f"right.{name}"])
    assert bool(clinic.sent) == checks["right.motors"].ok == is_probed


def test_an_interface_that_was_never_configured(clinic):
    clinic.link |= {
        "flags": [],
        "mtu": 16,
        "linkinfo": {"info_kind": "can", "info_data": {"state": "STOPPED"}},
    }
    checks = clinic.examine()
    assert having(checks, FAILED) == ["right.up", "right.fd", "right.bit_rates"]
    assert "fd on" in checks["right.up"].fix
    assert {"right.errors", "right.load"} <= set(having(checks, Result.BLOCKED))


def test_without_ip_the_motors_are_still_checked(clinic, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    clinic.computer["links"] = list_links
    checks = clinic.examine()
    assert having(checks, FAILED) == ["right.interface"]
    assert "iproute2" in checks["right.interface"].fix
    assert (checks["right.fd"].result, checks["right.motors"].result) == (Result.BLOCKED, PASSED)


@pytest.mark.parametrize(("interface", "result"), [("can0", FAILED), ("sim", WARNING)])
def test_no_realtime_permission(clinic, interface, result):
    asked = []
    clinic.values["right.interface"] = interface
    clinic.computer["may_use_realtime"] = lambda priority: False
    clinic.computer["measure_wake_ups"] = lambda *how: asked.append(how) or PUNCTUAL
    check = clinic.examine()["realtime"]
    assert check.result is result
    assert "rtprio 50" in check.fix
    assert asked == [(800.0, 0, None)]


@pytest.mark.parametrize(
    ("timing", "result"),
    [({"skipped": 4}, PASSED), ({"skipped": 5}, WARNING), ({"worst_wake": 0.05}, FAILED)],
)
def test_late_wake_ups(clinic, timing, result):
    clinic.computer["measure_wake_ups"] = lambda *_: PUNCTUAL._replace(**timing)
    assert clinic.examine()["jitter"].result is result


def test_a_processor_that_is_not_there(clinic):
    clinic.values["device.cpu"] = 4096
    checks = clinic.examine()
    assert (having(checks, FAILED), having(checks, Result.BLOCKED)) == (["device.cpu"], ["jitter"])
    assert "Set device.cpu" in checks["device.cpu"].fix


def test_the_measurement_accounts_for_every_tick():
    allowed = os.sched_getaffinity(0)
    timing = measure_wake_ups(200.0, 0, -1)
    assert timing.ticks + timing.skipped >= 100
    assert timing.worst_wake > 0.0
    assert os.sched_getaffinity(0) == allowed
