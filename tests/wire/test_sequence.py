import math

import pytest
from hypothesis import settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from cmvr_es.base.errors import ProtocolError
from cmvr_es.wire.sequence import RateLimit, SequenceTracker, Watchdog


@pytest.fixture
def sequences():
    """Has sent 1, 2 and 3 at 1.0, 1.1 and 1.2 s. The peer's 5 came 20 ms after our 2, and echoed it."""
    sequences = SequenceTracker()
    assert [sequences.stamp(1.0), sequences.stamp(1.1)] == [(1, 0), (2, 0)]
    sequences.accept(1.12, sequence=5, echo=2)
    assert sequences.stamp(1.2) == (3, 5)
    return sequences


@pytest.mark.parametrize(
    ("sequence", "echo", "complaint"),
    [(5, 2, "strictly increase"), (4, 3, "strictly increase"), (6, 1, "impossible"), (6, 4, "impossible")],
)
def test_a_repeated_or_reordered_message_or_a_false_echo_changes_nothing(
    sequences, sequence, echo, complaint
):
    with pytest.raises(ProtocolError, match=complaint):
        sequences.accept(1.3, sequence, echo)
    assert (sequences.heard, sequences.acknowledged) == (5, 2)


def test_sequences_may_have_gaps(sequences):
    sequences.accept(1.3, sequence=900, echo=3)
    assert sequences.stamp(1.3) == (4, 900)


def test_a_burst_after_a_stall_is_as_old_as_the_frame_that_it_echoes(sequences):
    ages = [sequences.accept(2.0, sequence, echo) for sequence, echo in ((6, 2), (7, 2), (8, 3))]
    assert ages == pytest.approx([0.9, 0.9, 0.8])
    assert sequences.held_up(ages[-1]) > 0.7


def test_only_a_new_echo_measures_the_round_trip(sequences):
    sequences.accept(1.21, sequence=6, echo=2)
    assert sequences.round_trip == pytest.approx(0.02)
    sequences.accept(1.25, sequence=7, echo=3)
    assert sequences.round_trip == pytest.approx(0.05)


def test_the_usual_round_trip_is_not_a_hold_up(sequences):
    assert [sequences.held_up(age) for age in (0.01, 0.02, 0.05)] == pytest.approx([0.0, 0.0, 0.03])


def test_the_wait_for_an_answer_counts_from_the_oldest_unechoed_frame(sequences):
    sequences.stamp(1.3)
    assert sequences.unanswered_for(1.5) == pytest.approx(0.3)
    sequences.accept(1.5, sequence=6, echo=4)
    assert sequences.unanswered_for(9.0) == 0.0


def test_an_echo_of_nothing_or_of_a_forgotten_frame_is_infinitely_old():
    sequences = SequenceTracker()
    sequences.stamp(0.0)
    assert sequences.accept(0.0, sequence=1, echo=0) == math.inf
    for _ in range(5000):
        sequences.stamp(0.0)
    assert sequences.accept(0.0, sequence=2, echo=1) == math.inf


def test_the_rate_limit_allows_one_burst_and_then_its_rate_however_long_it_rested():
    limit = RateLimit(0.0, per_second=8.0, burst=3.0)
    allowed = [sum(limit.allows(now) for _ in range(10)) for now in (0.0, 0.0625, 0.25, 1000.0)]
    assert allowed == [3, 0, 2, 3]


class WatchdogMachine(RuleBasedStateMachine):
    """Time is in whole milliseconds, so that the bound itself is met exactly."""

    def __init__(self):
        super().__init__()
        self.now, self.unfed, self.tripped = 7, 0, False
        self.watchdog = Watchdog(self.now, 100)

    @rule(wait=strategies.sampled_from([1, 49, 50, 99, 100, 101]))
    def time_passes(self, wait):
        self.now += wait
        self.unfed += wait
        self.tripped |= self.unfed >= 100

    @rule()
    def it_is_fed(self):
        self.watchdog.feed(self.now)
        self.unfed = 0

    @invariant()
    def it_has_expired_if_it_ever_went_unfed_for_the_timeout(self):
        assert self.watchdog.expired(self.now) == self.tripped


TestWatchdog = WatchdogMachine.TestCase
TestWatchdog.settings = settings(
    max_examples=60, stateful_step_count=10, derandomize=True, deadline=None, database=None
)
