"""The udev rules that keep two CAN adapters from trading names."""

from collections.abc import Mapping

from cmvr_es.base.joints import Side
from cmvr_es.devices.adapter import rule_for, udev_rule


def pinned_name(edge: str, side: Side) -> str:
    """Not can0 or can1: udev cannot give an adapter a name that the kernel has given to the other."""
    return f"{edge}_{side}"


def rules_file_name(edge: str) -> str:
    return f"80-cmvr-es-{edge}.rules"


def rules_file(edge: str, interfaces: Mapping[Side, str]) -> str:
    """Each rule is filled in from the adapter that has that interface's name on this computer, if any."""
    lines = [
        f"# Pins the names of {edge}-edge's CAN adapters, which Linux may otherwise exchange at any boot.",
        "# Check that each rule is for that arm's adapter. Then copy this file to /etc/udev/rules.d/ on that",
        "# computer, plug the adapters in again, and set each new name as `interface` in its settings.",
    ]
    for side, interface in interfaces.items():
        name = pinned_name(edge, side)
        if rule := udev_rule(interface, name):
            lines += ["", f"# The {side} arm: the adapter that was {interface} when this was written.", rule]
        else:
            lines += [
                "",
                f"# The {side} arm: no adapter was {interface} when this was written. Replace this with the",
                "# rule that `cmvr-es calibrate` prints. As it stands, it matches nothing.",
                rule_for('ATTRS{serial}=="SERIAL-OF-THE-ADAPTER"', name),
            ]
    return "\n".join(lines) + "\n"
