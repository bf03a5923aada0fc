"""Whether this computer can wake the control loop on time."""

import os
from collections.abc import Callable, Iterator

import trio

from cmvr_es.base.pacing import MonotonicClock, Schedule, ThreadPacer, Timing
from cmvr_es.base.settings.common import EdgeSettings
from cmvr_es.tools.doctor.checks import Check, blocked, failed, needed_on_hardware, passed, to_type, warning

MeasureWakeUps = Callable[[float, int, int | None], Timing]
"""Takes the rate in Hz, the real-time priority or 0, and `device.cpu`."""

_SECONDS = 0.5
"""As long as a `Schedule` remembers."""
_MOST_MISSED = 0.01


def measure_wake_ups(rate_hz: float, priority: int, cpu: int | None) -> Timing:
    """Runs the edges' own pacer, with nothing to do in its ticks."""
    schedule = Schedule(rate_hz)
    ends_at: float | None = None

    def tick(now: float) -> bool:
        nonlocal ends_at
        if ends_at is None:
            ends_at = now + _SECONDS
        if now >= ends_at:
            schedule.advance(now, now)  # The last wake-up counts too.
        return now < ends_at

    trio.run(ThreadPacer(priority, cpu), tick, schedule, clock=MonotonicClock())
    return schedule.timing()


def check_timing(
    settings: EdgeSettings, rate_hz: float, may_use_realtime: Callable[[int], bool], measure: MeasureWakeUps
) -> Iterator[Check]:
    device, processors = settings.device, len(os.sched_getaffinity(0))
    permitted = device.priority > 0 and may_use_realtime(device.priority)
    yield _permission(device.priority, permitted, settings.is_physical)
    if not -processors <= (device.cpu or 0) < processors:
        detail = f"there is no processor {device.cpu} among the {processors} available"
        yield failed(
            "device.cpu", detail, f"Set device.cpu to one of 0 to {processors - 1}, or -1 for the last."
        )
        yield from blocked(["jitter"], "device.cpu")
        return
    timing = measure(rate_hz, device.priority if permitted else 0, device.cpu)
    worst_ms, due = timing.worst_wake * 1000.0, timing.ticks + timing.skipped
    detail = f"woke up to {worst_ms:.2f} ms late; missed {timing.skipped} of {due} ticks at {rate_hz:g} Hz"
    fix = "Close busy programs, or set device.cpu to an idle processor."
    fix = fix if permitted else f"Fix realtime first. {fix}"
    if worst_ms >= device.watchdog_ms:
        yield needed_on_hardware(
            "jitter", f"{detail}; that trips device.watchdog_ms", fix, settings.is_physical
        )
    elif timing.skipped > _MOST_MISSED * due:
        yield warning("jitter", detail, fix)
    else:
        yield passed("jitter", detail)


def _permission(priority: int, permitted: bool, is_physical: bool) -> Check:
    if permitted:
        return passed("realtime", f"priority {priority} is allowed")
    if not priority:
        return warning("realtime", "turned off: device.priority is 0", "Set device.priority = 50.")
    fix = to_type(
        f"Under systemd, set LimitRTPRIO={priority}. Otherwise run this, and log in again:",
        f'echo "$USER - rtprio {priority}" | sudo tee /etc/security/limits.d/cmvr.conf',
    )
    return needed_on_hardware("realtime", f"this user may not use priority {priority}", fix, is_physical)
