"""Keeps the benchmark's DDS, and its proposals, away from every real robot."""

import socket
from pathlib import Path

LOOPBACK_DDS = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
    "FASTDDS_DEFAULT_PROFILES_FILE": str(Path(__file__).with_name("loopback.xml")),
}
"""Environment variables."""


def has_only_loopback() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]
