"""Plays the person for a real `cmvr-es calibrate`, with the emulator's hand."""

import re
import subprocess

import trio

from cmvr_es.cli.hand import hand_socket
from cmvr_es.cli.settings import load_either
from cmvr_es.edges.control import ask

_ACTIONS = {"Hold the arm in the zero pose": "zero", "Close the gripper": "close", "Open the gripper": "open"}


def action_for(instruction):
    """What to tell the hand, taken from the words that a person would read."""
    if turn := re.search(r"turn only (\w+) .* about (\d+) degrees, .* (\w+)\.", instruction):
        joint, degrees, way = turn.groups()
        return f"turn {joint} {way} {degrees}"
    return next(action for words, action in _ACTIONS.items() if words in instruction)


def move_hand(settings, action, side="right"):
    answer = trio.run(ask, hand_socket(load_either(settings).arm(side).interface), action)
    assert answer["ok"], answer


def follow_prompts(process, settings):
    """Does what a `calibrate` process with piped stdin asks, until it ends. Then lets go of the arms."""
    answered, sides = 0, []

    def is_waiting_or_over():
        return process.popen.poll() is not None or process.log.count("press Enter") > answered

    with process.popen.stdin as keyboard:
        while process.wait_for(is_waiting_or_over) and process.popen.poll() is None:
            sides = re.findall(r"Calibrating the \w+'s (\w+) arm", log := process.log)
            move_hand(settings, action_for(re.findall(r"\[\d+/\d+\] (.*)", log)[-1]), sides[-1])
            keyboard.write(b"\n")
            keyboard.flush()
            answered += 1
    for side in sides:
        move_hand(settings, "release", side)


def calibrate(lab, settings, *arguments):
    """`cmvr-es emulate` must be serving these settings. Returns each side's printed hash."""
    process = lab.run("calibrate", f"--settings={settings}", *arguments, stdin=subprocess.PIPE)
    follow_prompts(process, settings)
    assert process.wait() == 0, process.log
    return dict(re.findall(r'under \[(\w+)\], set:\n +peer_calibration_hash = "(\w+)"', process.log))
