from cmvr_es.tools.report.stutters import Cause, Stutter, weigh

SILENCE = Stutter(1.0, 1.04, Cause.LINK, None, "silence")


def pause(start, end, edge="ume", cause=Cause.JITTER):
    return Stutter(start, end, cause, edge, "pause")


def blamed(clues, hiccups=()):
    return [(stutter.cause, stutter.edge) for stutter in weigh(clues, hiccups)]


def test_a_hiccup_is_named_only_when_it_accounts_for_a_silent_link():
    assert blamed([], [pause(1.0, 1.02)]) == []
    assert blamed([SILENCE], [pause(1.0, 1.02)]) == [(Cause.JITTER, "ume")]
    assert blamed([SILENCE], [pause(1.03, 1.05)]) == [(Cause.LINK, None)]


def test_load_explains_only_its_own_computers_pauses():
    load = pause(0.0, 2.0, "robot", Cause.LOAD)
    assert blamed([load, SILENCE, pause(1.0, 1.04, "robot")]) == [(Cause.LOAD, "robot")]
    assert blamed([load, pause(1.0, 1.04)]) == [(Cause.LOAD, "robot"), (Cause.JITTER, "ume")]


def test_a_long_spell_at_the_gate_hides_no_silence_within_it():
    assert blamed([pause(0.0, 5.0, None, Cause.GATE), SILENCE]) == [(Cause.GATE, None), (Cause.LINK, None)]
