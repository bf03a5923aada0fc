"""Control frames, statuses and refusals against Google's protobuf, and against other versions of protos/."""

import math

import betterproto2
import pytest

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.shaping import flaw
from cmvr_es.base import messages as m
from cmvr_es.base import proposals as p
from cmvr_es.base.errors import ProtocolError
from cmvr_es.wire import codec
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.stream import MAX_MESSAGE_BYTES
from tests.planners import frame
from tests.wire.samples import UNKNOWN_FIELDS, frames, largest_control_frame

unknown_codes = pytest.mark.parametrize("code", [0, 99, -1])


def sent(control):
    return codec.encode_client_frame(m.ClientFrame("0123abcd", 1, 0, control))


def read_control(google, **fields):
    return codec.decode_client_frame(google.ClientFrame(control=fields).SerializeToString()).body


def read_status(google, **fields):
    return codec.decode_robot_frame(google.RobotFrame(status=fields).SerializeToString()).body


def add_unknown_fields_at_every_depth(message):
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                add_unknown_fields_at_every_depth(child)
    message.MergeFromString(UNKNOWN_FIELDS)


def test_each_value_of_a_control_frame_is_in_the_field_and_the_unit_that_the_proto_names(google):
    points = (p.Point(0.1, (1, 2), (3, 4), (5, 6)), p.Point(0.2, (7, 8), (9, 10), (11, 12)))
    path = (p.Waypoint(0.5, (10, 11, 12)), p.Waypoint(0.6, (13, 14, 15)))
    obstacle = p.Obstacle("a", (1, 2, 3), (4, 5, 6), p.Shape.CYLINDER, (7, 8, 9), path, 0.7, "person")
    ours = p.ControlFrame(
        *(p.ControlMode.VELOCITY, p.Quality.MEDIUM, (p.Proposal(points, 2.5),), 41, p.Action.GRASP),
        *(p.Strategy.SMOOTHEST, p.Constraints(1.5, 6.5, 0.05)),
        *(p.WorldState((obstacle,), 0.8, p.Health.HEALTHY, 0.9, "pour", 0.25), 9.5),
    )
    their_points = {"position": [1, 2, 7, 8], "velocity": [3, 4, 9, 10], "acceleration": [5, 6, 11, 12]}
    their_obstacle = google.Obstacle(
        **{"id": "a", "category": "person", "shape": "SHAPE_CYLINDER", "lifetime": 0.7},
        **{"size": [1, 2, 3], "position": [4, 5, 6], "velocity": [7, 8, 9]},
        **{"path_time": [0.5, 0.6], "path_position": [10, 11, 12, 13, 14, 15]},
    )
    assert google.ClientFrame.FromString(sent(ours)).control == google.ControlFrame(
        planner_time_us=9_500_000,
        mode="CONTROL_MODE_VELOCITY",
        quality="QUALITY_MEDIUM",
        proposals=[{"time": [0.1, 0.2], "cost": 2.5, **their_points}],
        basis=41,
        action="ACTION_GRASP",
        strategy="STRATEGY_SMOOTHEST",
        constraints={"max_speed": 1.5, "max_acceleration": 6.5, "stopping_distance": 0.05},
        world=google.WorldState(
            **{"obstacles": [their_obstacle], "lifetime": 0.8, "health": "HEALTH_HEALTHY"},
            **{"confidence": 0.9, "task_id": "pour", "task_progress": 0.25},
        ),
    )


def test_each_value_of_a_status_is_in_the_field_that_the_proto_names(google):
    slowed = p.Finding(p.Verdict.LIMITED, p.Reason.VELOCITY, "slowed", "right_j2", 5.0, 4.0)
    state = next(frames(m.State)).body
    ours = m.Status(
        *(p.Answer(7, slowed, 0, (p.PASSED,)), state, 6, 1.5, p.Pose((1, 2, 3), (1, 0, 0, 0))),
        *((p.Pose((4, 5, 6), (0, 1, 0, 0)),), m.EstopInput.RELEASED, True, 0.3, 0.4),
        *(m.ErrorCode.TRACKING, "stuck"),
    )
    status, alone = (
        google.RobotFrame.FromString(codec.encode_robot_frame(m.RobotFrame("", 1, 0, body)))
        for body in (ours, state)
    )
    gate = google.Finding(
        **{"verdict": "VERDICT_LIMITED", "reason": "REASON_VELOCITY", "detail": "slowed"},
        **{"joint": "right_j2", "value": 5, "bound": 4},
    )
    passed = google.Finding(verdict="VERDICT_PASS", reason="REASON_NONE")
    assert status.status == google.Status(
        answer={"sequence": 7, "gate": gate, "chosen": 0, "findings": [passed]},
        state=alone.state,
        running=6,
        remaining=1.5,
        base={"position": [1, 2, 3], "orientation": [1, 0, 0, 0]},
        tools=[{"position": [4, 5, 6], "orientation": [0, 1, 0, 0]}],
        estop_input="ESTOP_INPUT_RELEASED",
        zone_violation=True,
        least_distance=0.3,
        controller_load=0.4,
        error="ERROR_CODE_TRACKING",
        reason="stuck",
    )


@pytest.mark.parametrize(
    "kind",
    [
        *(p.ControlMode, p.Quality, p.Action, p.Strategy, p.Shape, p.Health, p.Verdict, p.Reason),
        *(m.EstopInput, m.ErrorCode, m.ClientKind),
    ],
)
def test_an_enum_has_the_same_members_as_in_the_proto(kind):
    assert {"UNSPECIFIED", *kind.__members__} == set(getattr(pb, kind.__name__).__members__)


def test_no_field_hides_a_method_of_the_generated_classes(google):
    files = (google.ClientFrame.DESCRIPTOR.file, google.ControlFrame.DESCRIPTOR.file)
    names = {field.name for f in files for kind in f.message_types_by_name.values() for field in kind.fields}
    assert {"session", "proposals"} <= names
    assert names & set(dir(betterproto2.Message)) == set()


def test_a_refusal_survives_a_trip_through_google(google):
    for control, status in zip(frames(p.ControlFrame), frames(m.Status), strict=True):
        ours = m.Refusal(control.session, control.body, status.body)
        theirs = google.Refusal.FromString(codec.encode_refusal(ours))
        assert theirs.frame == google.ClientFrame.FromString(sent(ours.frame)).control
        add_unknown_fields_at_every_depth(theirs)
        assert codec.decode_refusal(theirs.SerializeToString()) == ours


@pytest.mark.parametrize(
    ("body_type", "name", "encode", "decode"),
    [
        (p.ControlFrame, "ClientFrame", codec.encode_client_frame, codec.decode_client_frame),
        (m.Status, "RobotFrame", codec.encode_robot_frame, codec.decode_robot_frame),
    ],
)
def test_a_newer_peers_fields_are_ignored_at_every_depth(google, body_type, name, encode, decode):
    for ours in frames(body_type):
        theirs = getattr(google, name).FromString(encode(ours))
        add_unknown_fields_at_every_depth(theirs)
        data = theirs.SerializeToString()
        assert data.count(UNKNOWN_FIELDS) >= 3
        assert decode(data) == ours


def test_an_empty_control_frame_asks_for_nothing_and_loosens_nothing(google):
    assert read_control(google) == p.ControlFrame(
        *(p.ControlMode.IDLE, p.Quality.INVALID, (), 0, p.Action.MOVE, p.Strategy.FIRST),
        *(p.Constraints(0.0, 0.0, 0.0), None, 0.0),
    )


@unknown_codes
def test_a_missing_or_newer_enum_in_a_control_frame_takes_its_safe_meaning(google, code):
    world = {"health": code, "obstacles": [{"shape": code}]}
    control = read_control(google, mode=code, quality=code, action=code, strategy=code, world=world)
    assert control._replace(world=None) == read_control(google)
    assert (control.world.health, control.world.obstacles[0].shape) == (p.Health.UNHEALTHY, p.Shape.BOX)


@pytest.mark.parametrize(
    ("missing", "reason"),
    [
        ([], None),
        (["health"], p.Reason.WORLD_UNHEALTHY),
        (["confidence"], p.Reason.WORLD_UNHEALTHY),
        (["lifetime"], p.Reason.WORLD_EXPIRED),
        (["health", "confidence", "lifetime"], p.Reason.WORLD_UNHEALTHY),
    ],
)
def test_a_world_with_a_field_missing_is_not_all_clear(google, missing, reason):
    whole = {"health": "HEALTH_HEALTHY", "confidence": 1.0, "lifetime": 1.0}
    world = read_control(google, world={key: whole[key] for key in whole if key not in missing}).world
    problem = ObstacleSet().updated(world, observed_at=0.0, min_confidence=0.5, stale=False).problem(now=0.0)
    assert (problem and problem.reason) is reason


@unknown_codes
def test_a_status_with_fields_missing_or_newer_never_says_that_all_is_well(google, code):
    answer = {"gate": {"verdict": code, "reason": code}}
    status = read_status(google, answer=answer, state={"mode": code}, estop_input=code, error=code)
    assert status == read_status(google)
    assert status.answer == p.Answer(0, p.Finding(p.Verdict.REJECTED, p.Reason.UNSPECIFIED), None, ())
    assert (status.state.mode, status.state.effort_valid) == (m.RobotMode.FAULT, False)
    assert (status.estop_input, status.error) == (m.EstopInput.PRESSED, m.ErrorCode.DEVICE)
    assert status.least_distance == 0.0


@pytest.mark.parametrize(
    ("lists", "detail"),
    [
        ({}, "needs at least one point"),
        ({"position": [0, 0]}, "point 1 is at nan s"),
        ({"time": [1, 2]}, "0 values of position"),
        ({"time": [1, 2], "position": [0, 0, 0]}, "3 values of position"),
        ({"time": [1, 2], "position": [0, 0, 0, 0], "velocity": [0, 0]}, "1 values of velocity"),
        ({"time": [1], "position": [0, math.nan]}, "the position of b at point 1 is nan"),
    ],
)
def test_lists_that_do_not_fit_together_reach_the_gate_as_malformed(google, lists, detail):
    (proposal,) = read_control(google, proposals=[lists]).proposals
    assert detail in flaw(p.ControlMode.TRAJECTORY, proposal, "ab").detail


def test_points_of_unequal_length_do_not_arrive_as_other_valid_points():
    path = (p.Waypoint(1.0, (1.0, 1.0)), p.Waypoint(2.0, (1.0, 1.0, 1.0, 1.0)))
    world = p.WorldState((p.Obstacle("a", (1.0, 1.0, 1.0), (1.0, 1.0, 1.0), path=path),), 1.0)
    arrived = codec.decode_client_frame(
        sent(frame([(1.0, (0.1,)), (2.0, (0.2, 0.3, 0.4))], world=world))
    ).body
    assert flaw(arrived.mode, arrived.proposals[0], "ab").reason is p.Reason.MALFORMED
    assert ObstacleSet().updated(arrived.world, 0.0, 0.5, stale=False).doubt.reason is p.Reason.MALFORMED


def test_a_two_arm_frame_at_every_limit_at_once_fits_in_a_message():
    largest = largest_control_frame(joints=16)
    data = sent(largest)
    assert len(data) <= MAX_MESSAGE_BYTES
    assert codec.decode_client_frame(data).body == largest


def test_the_number_of_fields_in_a_control_frame_at_either_side_of_its_limit(google):
    assert len(read_control(google, proposals=[{}] * 750).proposals) == 750
    with pytest.raises(ProtocolError, match="which is the limit"):
        read_control(google, proposals=[{}] * 768)


def test_words_in_a_control_frame_and_a_status_are_cut_and_cannot_steer_a_terminal(google):
    words, shown = "\x1b[2J" + "x" * 1000, "?[2J" + "x" * 396
    world = read_control(
        google, world={"task_id": words, "obstacles": [{"id": words, "category": words}]}
    ).world
    assert (world.task, world.obstacles[0].category, world.obstacles[0].id) == (shown[:40], shown[:40], shown)
    status = read_status(google, reason=words, answer={"gate": {"detail": words, "joint": words}})
    assert {status.reason, status.answer.gate.detail, status.answer.gate.joint} == {shown}
