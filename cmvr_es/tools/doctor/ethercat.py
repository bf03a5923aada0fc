"""The checks of a chain of EtherCAT drives. It is listed, set up and taken to OP, and no drive is enabled."""

from collections.abc import Iterator
from contextlib import closing

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.settings.ethercat import EthercatSettings
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.driver_process import OpenBlockingArm
from cmvr_es.devices.ethercat.chain import Chain
from cmvr_es.devices.ethercat.commissioning import mismatch
from cmvr_es.devices.socketcan import exclusive_use
from cmvr_es.tools.doctor.checks import Check, blocked, passed, warning
from cmvr_es.tools.doctor.makers import MAKERS_CHECKS, check_makers_arm, driver_failure

ETHERCAT_CHECKS = ("interface", "chain", "order", "setup", "clocks", *MAKERS_CHECKS)


def check_ethercat(driver: OpenBlockingArm, setup: ArmSetup, settings: EthercatSettings) -> list[Check]:
    side, checks = setup.model.side, []
    try:
        with exclusive_use(setup.interface), closing(Chain(setup, settings)) as chain:
            for check in _examine(chain, setup, settings):
                checks.append(check)
    except CmvrError as error:
        done = {check.name for check in checks}
        failing, *rest = (name for each in ETHERCAT_CHECKS if (name := f"{side}.{each}") not in done)
        return [*checks, driver_failure(failing, str(error)), *blocked(rest, failing)]
    return [*checks, *check_makers_arm(driver, setup)]


def _examine(chain: Chain, setup: ArmSetup, settings: EthercatSettings) -> Iterator[Check]:
    side, joints = setup.model.side, setup.model.joint_names
    yield passed(f"{side}.interface", f"{setup.interface} is open for raw frames")
    chain.scan()
    yield passed(f"{side}.chain", f"{len(chain.found)} devices answer")
    for place, identity in enumerate(chain.found, 1):
        yield passed(f"{side}.drive{place}", str(identity))
    if wrong := mismatch(chain.found, settings, joints):
        raise CmvrError(wrong)
    yield _order(f"{side}.order", settings)
    chain.configure()
    watchdog = f"{time:g} ms" if (time := setup.hardware.motor_timeout_ms) else "no time"
    yield passed(f"{side}.setup", f"each drive maps its process data, and takes {watchdog} for its watchdog")
    if without := [joint for joint, has_clock in zip(joints, chain.clocks, strict=True) if not has_clock]:
        detail = f"no distributed clock in {', '.join(without)}, so each acts when the frame reaches it"
        yield warning(f"{side}.clocks", detail, "Use drives that have one, if the motion is rough.")
    else:
        yield passed(f"{side}.clocks", "every drive has a distributed clock")


def _order(name: str, settings: EthercatSettings) -> Check:
    kinds = set(zip(settings.vendor_id, settings.product_code, strict=True))
    if settings.aliases or settings.serials or len(kinds) == len(settings.vendor_id):
        return passed(name, "each drive is in its joint's place")
    fix = "Copy the serial numbers or the aliases above into ethercat.serials or ethercat.aliases."
    return warning(name, "some drives are alike, so a swap would not be noticed", fix)
