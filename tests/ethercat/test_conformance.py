"""The backend passes the conformance test, on the emulator.

The cycle keeps real time, whatever the test's.
"""

import pytest

from cmvr_es.backend.conformance import BackendConformance
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.drivers import driver_for
from tests.ethercat.masters import example


@pytest.mark.slow
class TestEthercat(BackendConformance):
    def setup_method(self):
        """It needs the fixtures, so `_set_up` calls it."""

    def teardown_method(self):
        """So does this."""

    @pytest.fixture(autouse=True)
    def _set_up(self, lab, start_drives):
        # Each tick takes a real cycle, so fewer of them make a shorter test.
        self.settings, self._start_drives = example(lab, {"servo.rate_hz": 125}), start_drives
        super().setup_method()
        yield
        super().teardown_method()

    def power_up(self, setup):
        self.drives = self._start_drives(self.settings).ready()

    def open(self, setup):
        arm = driver_for(load_robot_settings(self.settings), "right")(setup)
        arm.start()
        return arm

    def enabled(self):
        return self.drives.truth()["enabled"]

    def trip(self, joint):
        self.drives.order("emergency", drive=joint + 1)
