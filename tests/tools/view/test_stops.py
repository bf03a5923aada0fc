"""Which stop the banner shows, for an edge's modes and reasons a second apart."""

import pytest

from cmvr_es.tools.view.stops import Stop, StopTracker

MOVING, LOST, PRESSED = ("following", None), ("holding", "link lost"), ("estop", "pressed")
MOVING_AGAIN = ("following", "link lost")


@pytest.mark.parametrize(
    ("history", "shown"),
    [
        ([("passive", None), ("holding", None)], None),
        ([MOVING, LOST, LOST], Stop(*LOST, 0, 1)),
        ([MOVING, LOST, MOVING_AGAIN], None),
        ([MOVING, LOST, MOVING_AGAIN, LOST], Stop(*LOST, 2, 3)),
        ([MOVING, LOST, PRESSED, PRESSED], Stop(*PRESSED, 1, 2)),
        ([MOVING, PRESSED, ("estop", "pressed; also, hot")], Stop("estop", "pressed; also, hot", 0, 1)),
        ([MOVING, ("estop", "pressed; also, hot"), ("passive", "pressed"), ("passive", "pressed")], None),
        ([MOVING, PRESSED, ("passive", "pressed"), PRESSED], Stop(*PRESSED, 2, 3)),
        ([PRESSED, PRESSED], Stop(*PRESSED, None, 0)),
        ([LOST, LOST], None),
    ],
)
def test_a_stop_is_shown_from_its_own_time_until_the_arm_moves_or_it_is_cleared(history, shown):
    stops = StopTracker()
    for second, (mode, reason) in enumerate(history):
        stops.see(mode, reason, second)
    assert (stops.last if stops.is_in_force else None) == shown
