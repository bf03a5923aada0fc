"""Invariants 9 and 11. No test here opens an interface or a socket."""

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.faults import Fault
from cmvr_es.base.files import shipped
from cmvr_es.base.settings.common import ArmSettings, HardwareSettings, LinkSettings
from cmvr_es.base.settings.fields import parse_address
from cmvr_es.base.settings.hardware_gate import missing_for_hardware, missing_for_network
from cmvr_es.cli import edges
from cmvr_es.cli.settings import load_either
from cmvr_es.devices import setup
from cmvr_es.devices.damiao import motor
from cmvr_es.devices.frames import CanFrame

DECISIONS = {
    "hardware.enabled": True,
    "hardware.status_whitelist": [0, 1],
    "hardware.max_mos_temperature": 55,
    "hardware.max_coil_temperature": 60,
    "right.calibration": "right.toml",
    "right.peer_calibration_hash": "0123456789abcdef",
}
DECIDED = {
    "ume": DECISIONS,
    "robot": {**DECISIONS, "hardware.motor_timeout_ms": 0, "hardware.on_exit": "hold"},
}


def template(edge):
    return shipped("settings") / f"{edge}-hardware.toml"


def missing_keys(edge, overrides):
    return {line.split(":")[0] for line in missing_for_hardware(load_either(template(edge), overrides))}


@pytest.mark.parametrize("edge", DECIDED)
def test_a_shipped_template_lists_all_that_is_missing_at_once(edge):
    assert missing_keys(edge, {}) == DECIDED[edge].keys()
    assert missing_keys(edge, DECIDED[edge]) == set()


@pytest.mark.parametrize(("edge", "key"), [(edge, key) for edge in DECIDED for key in DECIDED[edge]])
def test_each_decision_is_needed_on_its_own(edge, key):
    assert missing_keys(edge, {**DECIDED[edge], key: None}) == {key}


@pytest.mark.parametrize(
    ("key", "value"),
    [*[("hardware.status_whitelist", codes) for codes in ([], [0], [1])], ("hardware.motor_timeout_ms", 0)],
)
def test_an_exoskeleton_needs_a_usable_whitelist_and_a_motor_timeout(key, value):
    assert missing_keys("ume", {**DECISIONS, key: value}) == {key}


def test_each_physical_arm_in_use_needs_its_own_calibration():
    both = {**DECISIONS, "arms": "both"}
    assert missing_keys("ume", both) == {"left.calibration", "left.peer_calibration_hash"}
    assert missing_keys("ume", {**both, "left.interface": "sim"}) == set()


@pytest.mark.parametrize("edge", DECIDED)
def test_simulated_settings_pass_until_one_arm_names_a_real_interface(edge):
    path = shipped("settings") / f"{edge}-sim.toml"
    assert missing_for_hardware(load_either(path, {"right.interface": "unix:motors.sock"})) == []
    assert len(missing_for_hardware(load_either(path, {"arms": "both", "left.interface": "can1"}))) >= 6


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_loopback_needs_no_tls(host):
    assert missing_for_network(LinkSettings(), parse_address(f"{host}:1")) == []


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "localhost.example"])
def test_any_other_address_needs_tls_or_an_explicit_setting(host):
    address, keys = parse_address(f"{host}:1"), {"authority": "a", "certificate": "c", "key": "k"}
    assert "cmvr-es certs" in missing_for_network(LinkSettings(), address)[0]
    assert missing_for_network(LinkSettings(tls=keys), address) == []
    assert missing_for_network(LinkSettings(allow_insecure_network=True), address) == []


@pytest.fixture
def starts(monkeypatch, tmp_path):
    """Whether ume-edge, with every decision made but `undecided`, goes on to open its arms."""
    (tmp_path / "right.toml").write_text("format_version = 1\noffset = 0.0\ndirection = 1\n")

    def attempt(undecided):
        path, opened = tmp_path / "ume.toml", []
        lines = [f"{key} = {str(value).lower()}" for key, value in DECISIONS.items() if key[0] == "h"]
        lines += [f'{key} = "{value}"' for key, value in DECISIONS.items() if key[0] == "r"]
        lines += ["format_version = 1", 'edge = "ume"', 'right.interface = "can0"']
        lines += ["hardware.motor_timeout_ms = 100"]
        path.write_text("\n".join(line for line in lines if line.split()[0] != undecided))
        monkeypatch.setattr(edges, "_run", lambda *arguments, **_: opened.append(arguments))
        try:
            edges.ume_edge(path)
        except CmvrError as error:
            if f"Still missing:\n  {undecided}:" not in str(error):
                raise
        return bool(opened)

    return attempt


def test_an_edge_starts_only_once_every_decision_is_made(starts):
    assert [key for key in [*DECISIONS, None] if starts(undecided=key)] == [None]


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        pytest.param(edges, "missing_for_hardware", lambda _: [], id="the gate is skipped"),
        pytest.param(ArmSettings, "is_physical", False, id="can0 passes for simulated"),
        pytest.param(HardwareSettings, "enabled", property(lambda _: True), id="the flag is ignored"),
    ],
)
def test_breaking_invariant_9_is_noticed(starts, monkeypatch, owner, name, broken):
    assert not starts(undecided="hardware.enabled")
    monkeypatch.setattr(owner, name, broken, raising=False)
    assert starts(undecided="hardware.enabled")


def driver_accepts(undecided, status=1, mos=30, coil=30):
    """The second line of defence: whether the driver finds a reply healthy, had the gate been skipped."""
    settings = load_either(template("ume"), {**DECISIONS, "right.calibration": None, undecided: None})
    joint = motor.Motor(setup.arm_setup(settings, "right", lambda: 0.0), 0, may_be_enabled=False)
    reply = CanFrame.of(0x11, bytes([status << 4 | 1, 0x7F, 0xFF, 0x7F, 0xF7, 0xFF, mos, coil]))
    return not joint.hear(reply, Fault())


def test_the_driver_accepts_only_listed_statuses_and_temperatures_up_to_the_thresholds():
    assert [status for status in range(16) if driver_accepts("arms", status)] == [0, 1]
    assert driver_accepts("arms", mos=55, coil=60)
    assert not driver_accepts("arms", mos=56)
    assert not driver_accepts("arms", coil=61)


@pytest.mark.parametrize("key", ["status_whitelist", "max_mos_temperature", "max_coil_temperature"])
def test_breaking_invariant_11_is_noticed(starts, monkeypatch, key):
    def accepted():
        return starts(f"hardware.{key}"), driver_accepts(f"hardware.{key}")

    def empty_means_all(hardware):
        return vars(hardware)[key] or (tuple(range(16)) if key == "status_whitelist" else 255)

    assert accepted() == (False, False)
    monkeypatch.setattr(HardwareSettings, key, property(empty_means_all), raising=False)
    assert accepted() == (True, True)
