import threading

import pytest
import trio

from cmvr_es.base.pacing import Schedule, ThreadPacer, Timing, pace_in_task


def run(schedule, ticks, cost):
    """Ticks that each take `cost` periods."""
    now = 0.0
    for _ in range(ticks):
        ended = now + cost * schedule.period
        now = max(ended, schedule.advance(now, ended))


def test_deadlines_stay_on_the_grid_however_late_each_tick_wakes():
    schedule = Schedule(100)
    deadlines = [schedule.advance(now, now + 0.0001) for now in (5.0, 5.013, 5.029, 5.031)]
    assert deadlines == pytest.approx([5.01, 5.02, 5.03, 5.04])
    assert schedule.timing() == pytest.approx(Timing(4, 0, 0, worst_wake=0.009, rate_hz=3 / 0.031))


@pytest.mark.parametrize(
    ("woke", "skipped", "due"), [(0.0199, 0, 0.02), (0.0201, 1, 0.03), (1.005, 99, 1.01)]
)
def test_missed_ticks_are_skipped_and_counted_and_never_made_up(woke, skipped, due):
    schedule = Schedule(100)
    schedule.advance(0.0, 0.0)
    assert schedule.advance(woke, woke) == pytest.approx(due)
    assert schedule.timing().skipped == skipped


@pytest.mark.parametrize(("ended", "overran"), [(0.00124, 0), (0.00126, 1)])
def test_a_tick_that_ends_after_the_next_is_due_has_overrun(ended, overran):
    schedule = Schedule(800)
    schedule.advance(0.0, ended)
    assert schedule.timing().overran == overran


def test_timing_before_the_first_tick_is_all_zero():
    assert Schedule(800).timing() == (0, 0, 0, 0.0, 0.0)


def test_ticks_that_fit_their_period_all_run():
    schedule = Schedule(800)
    run(schedule, 1000, cost=0.95)
    assert (schedule.timing().skipped, schedule.timing().rate_hz) == (0, pytest.approx(800))


async def test_a_paced_task_ticks_on_the_grid_and_outlasts_cancellation(autojump_clock):
    times = []
    with trio.move_on_after(0.015):
        await pace_in_task(lambda now: times.append(now) or len(times) < 4, Schedule(100))
    assert times == pytest.approx([0.0, 0.01, 0.02, 0.03])


async def test_a_paced_thread_outlasts_cancellation():
    threads = []
    with trio.CancelScope() as scope:
        scope.cancel()
        await ThreadPacer(0)(
            lambda _: threads.append(threading.get_ident()) or len(threads) < 4, Schedule(100)
        )
    assert len(threads) == 4
    assert threading.get_ident() not in threads


async def test_a_crash_in_a_paced_thread_reaches_trio():
    with pytest.raises(ZeroDivisionError):
        await ThreadPacer(0)(lambda now: now / 0, Schedule(100))
