"""Invariant 8: no motion until model, joint order, units and calibration hashes match."""

import math

import pytest

from cmvr_es.base.identity import identities
from cmvr_es.base.messages import PROTOCOL_VERSION, ArmIdentity, ClientKind, Open
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.wire.handshake import differences

RIGHT, LEFT = ARMS = identities(load_robot_settings(None, {"arms": "both"}))
REQUEST = Open(PROTOCOL_VERSION, ClientKind.TELEOPERATOR, 400.0, ARMS)
MISMATCHES = {
    "model_hash": ("0" * 16, "model hash"),
    "joints": (LEFT.joints[::-1], "joint order"),
    "units": ("deg,deg/s,Nm", "units"),
    "calibration_hash": ("", "robot calibration hash"),
    "leader_calibration_hash": ("0" * 16, "leader calibration hash"),
}


def found(**changes):
    return differences(REQUEST._replace(**changes), ARMS)


def test_the_shipped_simulated_edges_agree():
    assert found(arms=identities(load_ume_settings(None, {"arms": "both"}))) == []


@pytest.mark.parametrize("field", [field for field in ArmIdentity._fields if field != "name"])
def test_any_one_difference_is_refused_naming_the_arm_and_both_values(field):
    value, label = MISMATCHES[field]
    assert found(arms=(RIGHT, LEFT._replace(**{field: value}))) == [
        f"left arm, {label}: the client has {value!r}, the robot {getattr(LEFT, field)!r}"
    ]


def test_all_differences_are_listed_at_once():
    wrong = {field: value for field, (value, _) in MISMATCHES.items()}
    assert len(found(state_rate_hz=1.0, arms=tuple(arm._replace(**wrong) for arm in ARMS))) == 11


@pytest.mark.parametrize("arms", [(), (RIGHT,), (LEFT, RIGHT), (RIGHT, LEFT, LEFT)])
def test_other_arms_or_another_order_are_refused(arms):
    (reason,) = found(arms=arms)
    assert "give both the same --arms" in reason


@pytest.mark.parametrize(
    ("changes", "topic"),
    [
        ({"version": 0}, "protocol version"),
        ({"version": PROTOCOL_VERSION + 1}, "protocol version"),
        ({"kind": None}, "client kind"),
        *[({"state_rate_hz": rate}, "state rate") for rate in (99.9, -1.0, math.nan, math.inf)],
    ],
)
def test_an_unusable_opening_is_refused(changes, topic):
    (reason,) = found(**changes)
    assert reason.startswith(topic)


@pytest.mark.parametrize("rate", [0.0, 100.0, 1e6])
def test_the_default_rate_or_any_sufficient_one_is_accepted(rate):
    assert found(state_rate_hz=rate) == []


def test_an_observer_need_know_nothing_of_the_arms():
    assert found(kind=ClientKind.OBSERVER, state_rate_hz=1.0, arms=()) == []
