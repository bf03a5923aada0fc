"""Cyclone DDS shares no code with the bridge's Fast DDS, and is told only the standard message's fields."""

import time
from dataclasses import dataclass

import pytest

LOOPBACK = """<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface name="lo"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
  <!-- 1.15 is Fast DDS, whose type information would keep the two from matching. -->
  <Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
</Domain></CycloneDDS>"""


@pytest.fixture
def joint_states(monkeypatch):
    from cyclonedds.domain import DomainParticipant
    from cyclonedds.idl import IdlStruct
    from cyclonedds.idl.types import float64, int32, sequence, uint32
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic

    @dataclass
    class JointState(IdlStruct, typename="sensor_msgs::msg::dds_::JointState_"):
        sec: int32  # The header's three fields. Nesting adds no bytes.
        nanosec: uint32
        frame_id: str
        name: sequence[str]
        position: sequence[float64]
        velocity: sequence[float64]
        effort: sequence[float64]

    monkeypatch.setenv("CYCLONEDDS_URI", LOOPBACK)
    participant = DomainParticipant()
    return DataReader(participant, Topic(participant, "rt/robot_joint_states", JointState))


@pytest.mark.slow
def test_cyclone_dds_reads_the_joint_states(bridge, robot, joint_states):
    began = time.time()
    bridge.wait_for(joint_states.take)
    [state] = bridge.wait_for(joint_states.take)

    assert state.name == [*(f"right_j{number}" for number in range(1, 8)), "right_gripper"]
    assert state.position == pytest.approx(robot.status()["arms"]["right"]["q"], abs=0.05)
    assert len(state.velocity) == len(state.effort) == 8
    assert began - 1.0 < state.sec + state.nanosec / 1e9 <= time.time()
