import socket

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.proposals import ControlFrame, ControlMode, Point, Proposal
from cmvr_es.tools.bench.ros.delay import check_ros, match
from cmvr_es.tools.bench.ros.tap import Passage

LOG = {
    "proposed": [(0.1, 0.0), (0.2, 10.0)],
    "answered": [(7, 52.0), (7, 150.0)],
    "sent": [(0.1, 5.0)],
    "echoed": [(0.1, 7.0)],
}
SECOND = ControlFrame(ControlMode.TRAJECTORY, proposals=(Proposal((Point(0.5, (0.2,)),)),))


def test_the_robots_time_is_left_out_and_a_replaced_proposal_waits_for_the_next():
    times = match(LOG, [Passage(SECOND, 7, left=11.0, answered=50.0, accepted=True)])
    assert (sorted(times.there), times.back, times.echo) == ([1.0, 11.0], [2.0, 2.0], [2.0])
    assert (times.proposals, times.accepted) == (2, 1)


def test_a_run_in_which_the_gate_accepts_nothing_has_no_figures():
    with pytest.raises(CmvrError, match="0 proposals were accepted"):
        match(LOG, [Passage(SECOND, 7, left=11.0, answered=50.0, accepted=False)])


def test_it_refuses_where_dds_could_reach_a_network(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    with pytest.raises(CmvrError, match="unshare"):
        check_ros()
