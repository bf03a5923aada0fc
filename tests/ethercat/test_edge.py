"""A real robot-edge on the emulated drives. What the arm did is judged by the emulator's physics."""

import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cmvr_es.base.identity import local_arm
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.sim.staging import stage_for
from tests.ethercat.emulators import EXAMPLE, FAR
from tests.ethercat.masters import doctor, enable, example, recover
from tests.processes import PATIENCE, engage

pytestmark = pytest.mark.slow
REACH = EXAMPLE.with_name("reach.csv")
FROM_THE_DRIVES = dict.fromkeys(
    f"right.ethercat.{k}" for k in ("counts_per_turn", "gear_ratio", "rated_torque")
)
WATCHDOG_EXPIRED = 0x1B


@pytest.fixture
def start(lab, start_drives):
    def start(changes=None, **options):
        drives = start_drives(example(lab, changes), **options).ready()
        edge = lab.edge("robot")
        edge.logs("listening")
        return edge, drives

    return start


def is_braked(truth):
    return all(truth["brake"]) and max(map(abs, truth["dq"])) < 0.01


def stays_put(before, after):
    return after["q"] == pytest.approx(before["q"], abs=0.02)


@pytest.mark.parametrize(
    "changes", [{}, {"right.ethercat.mode": "torque"} | FROM_THE_DRIVES], ids=["position", "torque"]
)
def test_it_is_enabled_only_on_request_follows_a_trajectory_and_confirms_its_stop(lab, start, changes):
    calibration = lab.folder / "calibration.toml"
    calibration.write_text("format_version = 1\noffset = 0.3\ndirection = [1, -1, 1, -1, -1, 1, 1]")
    edge, drives = start(changes | {"right.calibration": str(calibration)})
    before = drives.truth()
    assert (set(before["state"]), set(before["drive_state"])) == ({"OP"}, {"switch on disabled"})
    assert set(before["sync0_cycle_ns"]) == {1_000_000}
    assert edge.status()["arms"]["right"]["q"] == pytest.approx(before["q"], abs=1e-3)
    assert stays_put(before, enable(edge, drives))

    planner = lab.run("propose", REACH, f"--robot={lab.address}", f"--settings={lab.settings('robot')}")
    assert planner.wait() == 0, planner.log + edge.log
    goal = [float(cell) for cell in REACH.read_text().splitlines()[-1].split(",")[1:]]
    arrived = drives.truth()
    assert arrived["q"] == pytest.approx(goal, abs=0.05 if changes else 0.005)

    edge.do("torque-off")
    edge.logs("status word confirms")
    assert not any(drives.truth()["enabled"])
    assert stays_put(arrived, drives.until(is_braked))
    edge.reaches("passive")
    enable(edge, drives)
    edge.signal(signal.SIGTERM)
    assert (edge.wait(), edge.log.count("status word confirms")) == (0, 2), edge.log
    assert set(drives.truth()["drive_state"]) == {"switch on disabled"}


@pytest.mark.parametrize("mode", ["position", "torque"])
def test_the_wearer_feels_a_wall_and_the_force_on_it_is_bounded(lab, start, mode):
    model, _ = local_arm(load_robot_settings(EXAMPLE), "right")
    lab.overrides["ume"] = {
        "right.follower_model": str(EXAMPLE.with_name("arm.urdf")),
        "simulation.scenario": "wall",
    }
    ume = lab.edge("ume")
    edge, drives = start({"right.ethercat.mode": mode, "simulation.wall_x": stage_for(model).wall_x})
    engage(ume.ready(), edge)
    drives.until(lambda truth: truth["contact_force_n"] > 5.0)
    frames = drives.truth()["frames"]
    drives.until(lambda truth: truth["frames"] > frames + 1500)  # The impact is over.
    assert 5.0 < drives.truth()["contact_force_n"] < 60.0
    assert max(map(abs, ume.status()["arms"]["right"]["feedback"])) > 0.5
    assert edge.status()["mode"] == "following", edge.log


FAULTS = [
    ("wrong-counter", {}, "working counter was 20 and not 21", "check the cables"),
    (
        "leave-op",
        {"drive": 3},
        "drive 3 (right_j3) has left OP for SAFE-OP",
        "0x001A (Synchronization error)",
    ),
    ("emergency", {"drive": 2, "code": 0x3220}, "drive 2 (right_j2)", "0x3220 (undervoltage): check the"),
    ("warning", {"drive": 7}, "drive 7 (right_j7) sent the emergency", "0x4310 (temperature): let the"),
    ("following-error", {"drive": 4}, "drive 4 (right_j4)", "0x8611 (following error): see what blocks"),
    (
        "safe-torque-off",
        {"drive": 5},
        "drive 5 (right_j5) is held in safe torque off",
        "release the emergency",
    ),
    (
        "pull-cable",
        {"after": 4},
        "drive 5 (right_j5) no longer answers",
        "the cable after drive 4 (right_j4)",
    ),
    ("lose-frames", {"count": 10**6}, "every frame was lost", "the cable to drive 1 (right_j1)"),
]


def test_each_fault_brakes_the_arm_is_explained_and_stays_until_a_clear_that_arms_nothing(start):
    """One edge goes through them all, which also shows that each recovery is whole."""
    edge, drives = start()
    for order, keys, *words in FAULTS:
        before = enable(edge, drives)
        drives.order(order, **keys)
        reason = edge.reaches("fault")["reason"]
        assert all(part in reason for part in words), reason
        assert stays_put(before, drives.until(is_braked)), order
        drives.order("lose-frames", count=0)
        drives.order("mend")
        assert not edge.ask("torque-on")["ok"], order
        assert edge.status()["reason"] == reason
        recover(edge, drives)


def test_a_lost_frame_is_survived_and_a_clear_does_not_hide_what_is_still_wrong(start):
    edge, drives = start()
    enable(edge, drives)
    lost = edge.status()["arms"]["right"]["lost_replies"]
    drives.order("lose-frames", count=1)
    edge.until(lambda status: status["arms"]["right"]["lost_replies"] > lost)
    assert (edge.status()["mode"], all(drives.truth()["enabled"])) == ("holding", True)

    drives.order("pull-cable", after=2)
    edge.reaches("fault")
    edge.logs("NOT every drive confirms")
    assert "only 2 of 7 drives answer" in edge.ask("clear")["error"]
    drives.order("mend")
    drives.order("swap", drive=2, other=6)
    assert "wrong order, with right_j6's as drive 2" in edge.ask("clear")["error"]
    edge.reaches("fault")
    recover(edge, drives)

    drives.order("safe-torque-off", drive=6)
    assert "drive 6 (right_j6) is held in safe torque off" in edge.ask("torque-on")["error"]
    assert not any(drives.truth()["enabled"])
    edge.reaches("fault")
    recover(edge, drives)

    enable(edge, drives)
    subprocess.run(["ip", "link", "set", FAR, "down"], check=True)
    assert "every frame was lost" in edge.reaches("fault")["reason"]
    assert set(drives.until(is_braked)["al_status_code"]) == {WATCHDOG_EXPIRED}
    subprocess.run(["ip", "link", "set", FAR, "up"], check=True)
    recover(edge, drives)

    drives.order("set-encoder", drive=1)
    reason = edge.reaches("fault")["reason"]
    assert "drive 1 (right_j1) has an encoder count" in reason
    assert "wrap" in reason


def test_drives_with_no_clock_and_a_fixed_mapping_will_do(start):
    edge, drives = start(python=[Path(__file__).with_name("plain_drives.py")])
    before = enable(edge, drives)
    assert set(before["sync0_cycle_ns"]) == {None}
    assert edge.status()["arms"]["right"]["q"] == pytest.approx(before["q"], abs=0.01)
    drives.order("emergency", drive=3, code=0x2310)
    assert "(right_j3) sent the emergency message 0x2310 (overcurrent)" in edge.reaches("fault")["reason"]
    recover(edge, drives)
    enable(edge, drives)
    drives.order("pull-cable", after=0)
    assert set(drives.until(is_braked)["al_status_code"]) == {WATCHDOG_EXPIRED}


def driver_of(edge):
    children = [
        int(child)
        for task in Path(f"/proc/{edge.popen.pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    (driver,) = (pid for pid in children if b"devices.child" in Path(f"/proc/{pid}/cmdline").read_bytes())
    return driver


def test_the_drives_stop_if_the_edge_stalls_or_dies_and_by_their_own_watchdog_if_the_cycle_does(start):
    edge, drives = start()
    before = enable(edge, drives)
    with edge.frozen():
        assert set(drives.until(is_braked)["state"]) == {"OP"}  # The cycle went on, and sent a quick stop.
    edge.reaches("fault")
    recover(edge, drives)

    enable(edge, drives)
    os.kill(driver := driver_of(edge), signal.SIGSTOP)
    try:
        assert set(drives.until(is_braked)["al_status_code"]) == {WATCHDOG_EXPIRED}
        edge.reaches("fault")
    finally:
        os.kill(driver, signal.SIGCONT)
    edge.logs("status word confirms")
    recover(edge, drives)

    enable(edge, drives)
    edge.kill()
    after = drives.until(lambda truth: is_braked(truth) and set(truth["state"]) == {"INIT"})
    assert stays_put(before, after)
    assert not any(after["error_code"])


def test_an_encoder_that_wraps_round_in_motion_stops_the_arm_and_is_still_read_rightly(lab, start):
    """This one's count wraps at 0.85 rad, which the trajectory crosses."""
    counts = 2**25
    calibration, offset = lab.folder / "calibration.toml", math.tau * 2**31 / (100 * counts) - 0.85
    calibration.write_text(f"format_version = 1\ndirection = 1\noffset = {[offset, *[0] * 6]}")
    changes = {
        "right.ethercat.counts_per_turn": [counts, *[131072] * 6],
        "right.calibration": str(calibration),
    }
    edge, drives = start(changes)
    assert enable(edge, drives)["counts"][0] < 0
    lab.run("propose", REACH, f"--robot={lab.address}", f"--settings={lab.settings('robot')}")
    assert "drive 1 (right_j1) has an encoder count that wrapped" in edge.reaches("fault")["reason"]
    truth = drives.until(is_braked)
    assert truth["q"][0] == pytest.approx(0.85, abs=0.03)
    assert edge.status()["arms"]["right"]["q"] == pytest.approx(truth["q"], abs=2e-3)


def test_doctor_lists_the_chain_and_neither_it_nor_the_edge_accepts_a_wrong_order(lab, start_drives):
    drives = start_drives(settings := example(lab)).ready()
    checks = doctor(lab, settings)
    assert all(checks[name]["ok"] for name in ("order", "setup", "clocks", "controller", "pose")), checks
    assert "serial 1007" in checks["drive7"]["detail"]
    assert set(drives.truth()["drive_state"]) == {"switch on disabled"}

    drives.order("swap", drive=3, other=4)
    checks = doctor(lab, settings)
    assert "serial 1004" in checks["drive3"]["detail"]
    assert (checks["order"]["ok"], checks["order"]["fix"]) == (False, "Cable them from the base outward.")
    edge = lab.edge("robot")
    assert edge.wait() == 1
    assert "wrong order, with right_j4's as drive 3" in edge.log


def test_without_raw_sockets_the_edge_says_what_to_allow(lab):
    settings = example(lab)
    unprivileged = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw"]
    command = [*unprivileged, sys.executable, "-m", "cmvr_es", "robot-edge", f"--settings={settings}"]
    done = subprocess.run(
        [*command, f"--control={lab.folder}/c"], capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 1
    assert "no permission for raw sockets: give the program CAP_NET_RAW" in done.stderr
    assert "Traceback" not in done.stderr
