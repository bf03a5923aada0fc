"""The topics of a recording, and their protobuf classes.

These come from the `protobuf` package: a tick is too much work for betterproto2 at 800 Hz, and MCAP needs
the descriptors anyway. `bin/generate` makes those from protos/.
"""

from enum import StrEnum
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from cmvr_es.wire.descriptors import DESCRIPTORS

Message = Any
"""protos/ documents the fields."""


class Topic(StrEnum):
    TICK = "/tick"
    CLIENT = "/link/client"
    ROBOT = "/link/robot"
    GATE = "/gate"
    EVENT = "/event"
    EPISODE = "/episode"
    SCENE = "/scene"
    GAP = "/gap"
    CAMERA_GAP = "/gap/camera"


JOINTS, TRANSFORMS = "/joints", "/tf"
"""These two, and the cameras' topics, have Foxglove's schemas."""


def camera_topic(name: str) -> str:
    return f"/camera/{name}"


SCHEMA_NAMES = {
    Topic.TICK: "cmvr.recording.v1.Tick",
    Topic.CLIENT: "cmvr.teleop.v1.ClientFrame",
    Topic.ROBOT: "cmvr.teleop.v1.RobotFrame",
    Topic.GATE: "cmvr.recording.v1.Decision",
    Topic.EVENT: "cmvr.recording.v1.Event",
    Topic.EPISODE: "cmvr.recording.v1.Mark",
    Topic.SCENE: "cmvr.recording.v1.Scene",
    Topic.GAP: "cmvr.recording.v1.Gap",
    Topic.CAMERA_GAP: "cmvr.recording.v1.CameraGap",
}

# A pool of our own cannot clash with classes that a user has generated from the same files.
_POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS).file:
    _POOL.Add(_file)


@cache
def class_named(name: str) -> Message:
    """One of recording.proto's."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"cmvr.recording.v1.{name}"))


@cache
def class_of(topic: Topic) -> Message:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(SCHEMA_NAMES[topic]))
