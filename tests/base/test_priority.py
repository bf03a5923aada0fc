import os
import subprocess
import sys
import threading

import pytest

from cmvr_es.base.pacing import Loan, Schedule, ThreadPacer, may_use_realtime, set_priority

needs_realtime = pytest.mark.skipif(not may_use_realtime(2), reason="this user's rtprio limit is too low")


def changes(shares):
    """When the loan is made or taken back, if the edge is busy for each share of a second in turn."""
    now, busy, seen = 0.0, 0.0, []
    loan = Loan(lambda lent: seen.append((lent, pytest.approx(now, abs=0.21))), lambda: busy)
    for share in shares:
        for _ in range(800):
            loan.review(now)
            now, busy = now + 1 / 800, busy + share / 800
    return seen


def test_an_edge_with_time_to_spare_keeps_the_loan():
    assert changes([0.5, 0.87, 0.1]) == [(True, 0.0)]


def test_a_busy_edge_loses_it_until_it_has_time_again():
    assert changes([0.5, 0.89, 1.0, 0.5]) == [(True, 0.0), (False, 1.0), (True, 3.0)]


@needs_realtime
async def test_trio_runs_below_the_device_thread_and_only_while_that_runs():
    trio_thread, seen = threading.get_native_id(), []

    def tick(now):
        seen.append(tuple(os.sched_getparam(thread).sched_priority for thread in (0, trio_thread)))
        return seen[-1] == (2, 0) and len(seen) < 1000

    await ThreadPacer(2)(tick, Schedule(100))
    assert seen[-1] == (2, 1)
    assert os.sched_getparam(0).sched_priority == 0


@needs_realtime
def test_a_child_does_not_inherit_the_priority():
    set_priority(1)
    try:
        policy = subprocess.check_output([sys.executable, "-c", "import os; print(os.sched_getscheduler(0))"])
    finally:
        set_priority(0)
    assert int(policy) == os.SCHED_OTHER
