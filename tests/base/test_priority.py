import os
import subprocess
import sys
import threading

import pytest

from cmvr_es.base.pacing import Schedule, ThreadPacer, may_use_realtime, set_priority

needs_realtime = pytest.mark.skipif(not may_use_realtime(2), reason="this user's rtprio limit is too low")


@needs_realtime
async def test_only_the_device_thread_is_given_the_priority():
    trio_thread, seen = threading.get_native_id(), []

    def tick(now):
        seen.extend(os.sched_getparam(thread).sched_priority for thread in (0, trio_thread))

    await ThreadPacer(2)(tick, Schedule(100))
    assert seen == [2, 0]


@needs_realtime
def test_a_child_does_not_inherit_the_priority():
    set_priority(1)
    try:
        policy = subprocess.check_output([sys.executable, "-c", "import os; print(os.sched_getscheduler(0))"])
    finally:
        set_priority(0)
    assert int(policy) == os.SCHED_OTHER
