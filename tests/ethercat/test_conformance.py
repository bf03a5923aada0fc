"""The backend passes the conformance test, on the emulator.

The cycle keeps real time, whatever the test's.
"""

from contextlib import closing

import pytest

from cmvr_es.backend.conformance import BackendConformance
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.drivers import driver_for
from tests.ethercat.emulators import Drives, open_cable
from tests.ethercat.masters import example
from tests.processes import open_lab


@pytest.fixture(scope="class")
def bench():
    """One emulator for all the tests, since starting it takes longer than most of them do."""
    with open_cable(), open_lab() as lab:
        # Each tick takes a real cycle, so fewer of them make a shorter test.
        settings = example(lab, {"servo.rate_hz": 125})
        drives = Drives(lab.folder / "drives", settings)
        try:
            yield settings, drives.ready()
        finally:
            drives.kill()


@pytest.mark.slow
class TestEthercat(BackendConformance):
    def setup_method(self):
        """It needs the bench, so `_set_up` does this."""

    @pytest.fixture(autouse=True)
    def _set_up(self, bench):
        self.settings, self.drives = bench
        super().setup_method()

    def power_up(self, setup):
        if any(self.drives.truth()["error_code"]):
            with closing(self.open(setup)) as arm:
                arm.read(0.0)
                arm.clear_fault(0.0)
        assert set(self.drives.truth()["drive_state"]) == {"switch on disabled"}

    def open(self, setup):
        arm = driver_for(load_robot_settings(self.settings), "right")(setup)
        arm.start()
        return arm

    def enabled(self):
        return self.drives.truth()["enabled"]

    def trip(self, joint):
        self.drives.order("emergency", drive=joint + 1)
