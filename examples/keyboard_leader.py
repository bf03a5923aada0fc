"""Drives the robot's tool from the keyboard, as a pattern for any other leader. See docs/how-to/leaders.md.

bin/robot-edge                      # In one terminal. Press t for torque.
python examples/keyboard_leader.py  # In another.
"""

import argparse
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cmvr_es.client import BlockingTeleoperator, CmvrError, LeaseError, connect_teleoperator

HELP = """e engage   d disengage   g gripper   q quit   space: software stop, not a physical emergency stop
i/k forward/back   j/l left/right   u/o up/down"""
PERIOD = 0.02  # Seconds. A target goes out in every period, whether or not a key is down.
STEP, SPEED = 0.01, 0.2  # Metres a key press, and metres a second.
LEASH = 0.04  # Metres that the goal may be from the tool, so that a held key stores up no motion.
GRIPPER_OPEN, GRIPPER_CLOSED = -0.8, 0.0  # Radians, for an OpenArm.
MOVES = {"i": (1, 0, 0), "k": (-1, 0, 0), "j": (0, 1, 0), "l": (0, -1, 0), "u": (0, 0, 1), "o": (0, 0, -1)}


@contextmanager
def single_keys() -> Iterator[None]:
    saved = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)
        print()


def next_key() -> str:
    """Takes one period. Of several keys at once only the stop counts, since they may be a paste."""
    time.sleep(PERIOD)
    if not select.select([sys.stdin], [], [], 0)[0]:
        return ""
    typed = os.read(sys.stdin.fileno(), 256).decode("latin-1").lower() or "q"
    return " " if " " in typed else typed if len(typed) == 1 else ""


def within(offset: np.ndarray, length: float) -> np.ndarray:
    return offset * min(1.0, length / (np.linalg.norm(offset) or 1.0))


def lead(leader: BlockingTeleoperator) -> str:
    """From one engage to the key that ends it, which it returns."""
    arm = leader.arms[0]
    first = leader.engage()
    goal = position = np.array(leader.tool_pose(first, arm=arm).position)
    gripper = None
    while (key := next_key()) not in ("d", "q", " "):
        tool = np.array(leader.tool_pose(arm=arm).position)
        if key in MOVES:
            goal = tool + within(goal + STEP * np.array(MOVES[key]) - tool, LEASH)
        elif key == "g" and f"{arm}_gripper" in leader.joints:
            gripper = GRIPPER_CLOSED if gripper == GRIPPER_OPEN else GRIPPER_OPEN
        position = position + within(goal - position, SPEED * PERIOD)
        leader.send_pose(position, gripper=gripper, arm=arm)
        effort = max(map(abs, leader.effort()))
        print(f"\r{leader.state().mode}: tool at {tool.round(3)} m, effort {effort:.1f} Nm\033[K", end="")
    return key


def drive(leader: BlockingTeleoperator) -> None:
    print(HELP)
    while (key := next_key()) != "q":
        if key == "e":
            try:
                key = lead(leader)
            except LeaseError as error:
                print(f"\n{error}")
        if key == " ":
            leader.estop("the space bar")
            print("\nStopped. Give clear at the robot.")
        elif key == "d":
            leader.disengage()
            print("\nDisengaged.")
        elif key == "q":
            return


def main() -> None:
    parser = argparse.ArgumentParser(description="Drive the robot's tool from the keyboard.")
    parser.add_argument("--robot", metavar="HOST:PORT", help="the robot's address")
    parser.add_argument("--settings", metavar="FILE", help="the settings file of either edge")
    options = parser.parse_args()
    if not sys.stdin.isatty():
        parser.error("this reads single keys, so run it in a terminal")
    try:
        with connect_teleoperator(options.robot, settings=options.settings) as leader, single_keys():
            drive(leader)
    except CmvrError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
