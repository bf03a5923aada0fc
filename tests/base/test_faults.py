import errno
import math

import pytest

from cmvr_es.base.faults import FAULT_LATCHED, REFUSED, Code, Fault, Objection
from cmvr_es.base.proposals import PASSED, Finding, Reason, Verdict


@pytest.mark.parametrize("value", [0.0, 12.0, -1e300, math.inf, math.nan])
@pytest.mark.parametrize("motors", [0, 0b101])
def test_every_code_can_be_worded_whatever_its_figures(value, motors):
    for code in list(Code)[1:]:
        words = str(Fault(code, "j1", value, value, value, "can0", "j1 j2 j3", motors))
        assert words, code
        assert "{" not in words, code
    assert str(Fault()) == ""


def test_the_words_name_the_motors_and_the_hint():
    fault = Fault(Code.NO_REPLY, subject="can0", text="j1 j2 j3", motors=0b101, hint=Code.QUEUE_FULL)
    assert str(fault).startswith("can0: no reply from j1, j3 (the transmit queue is full): ")
    assert str(Fault(Code.BUS_ERROR, value=errno.EIO, subject="can0")) == "can0: Input/output error"


def test_a_peers_braces_are_only_text_in_any_context():
    latched, refused = Fault(), Fault()
    latched.copy_within(Fault(Code.TEXT, text="{0} {joint} {"), FAULT_LATCHED)
    refused.copy_within(latched, REFUSED)
    assert str(refused) == "the robot refused: fault is latched ({0} {joint} {): send clear first"


def test_a_finding_survives_being_a_record():
    finding = Finding(Verdict.REJECTED, Reason.TORQUE, "too heavy", "j2", 9.0, 7.0)
    assert (Objection.of(finding).finding(), Objection().finding()) == (finding, PASSED)
