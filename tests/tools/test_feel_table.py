import pytest

from cmvr_es.tools.feel import FELT, measure_feel


@pytest.mark.slow
def test_free_motion_is_free_and_contact_and_grasp_are_steady_under_delay():
    row = measure_feel(20, "firm")
    assert row.problem is None
    assert row.free_feedback_nm < FELT
    assert row.smallest_felt_n < 5.0 < row.contact_force_n
    assert row.contact_ripple_n < 0.1 * row.contact_force_n
    assert row.grasp_ripple_nm < 0.1 * row.grasp_nm
