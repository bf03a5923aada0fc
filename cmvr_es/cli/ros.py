"""`cmvr-es ros`: the ROS 2 bridge."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.errors import CmvrError
from cmvr_es.cli.console import silence_libraries
from cmvr_es.cli.options import ArmsOption, RobotOption, TlsOption, address_from


def ros(
    robot: RobotOption = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Either edge's settings: the arms, address and TLS.")
    ] = None,
    allow_motion: Annotated[
        bool, typer.Option("--allow-motion", help="Let anyone on the ROS network move the robot.")
    ] = False,
    arms: ArmsOption = None,
    tls: TlsOption = None,
) -> None:
    """Bridge the robot to ROS 2, until stopped. Parameters and remappings follow --ros-args."""
    address_from("--robot", robot)
    try:
        from cmvr_es.integrations.ros.program import run
    except ImportError as error:
        raise CmvrError(
            f"ROS 2 cannot be imported ({error}). Run `source /opt/ros/jazzy/setup.bash`, or that of a later "
            "ROS, and install cmvr-es for the same Python as ROS uses. docs/how-to/ros.md has the steps."
        ) from None
    silence_libraries()
    texts = {"robot": robot, "settings": settings, "arms": arms, "tls": tls}
    run({name: str(text) for name, text in texts.items() if text} | {"allow_motion": allow_motion}, sys.argv)
