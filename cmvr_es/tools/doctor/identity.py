"""Whether the adapter and the motors are those that the arm was calibrated with."""

from cmvr_es.devices.adapter import adapter_mismatch
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.codec import Register
from cmvr_es.tools.doctor.checks import Check, Commands, failed, passed, to_type, warning
from cmvr_es.tools.doctor.motors import Reports


def check_identity(setup: ArmSetup, reports: Reports, is_physical: bool, commands: Commands) -> Check:
    side, calibration, again = setup.model.side, setup.calibration, commands.on_arm("calibrate")
    key = f"{side}.identity"
    if not calibration.has_identity:
        detail = "the calibration names no adapter or motors, so swapped arms would go unnoticed"
        return warning(key, detail, to_type("Calibrate the arm again:", again))
    if is_physical and (mismatch := adapter_mismatch(setup.interface, calibration.adapter)):
        advice = f"Correct {side}.interface, and pin the names with udev. If the adapter is new, run:"
        return failed(key, mismatch, to_type(advice, again))
    serials = calibration.motor_serials or ()
    if strangers := [
        name
        for number, (name, serial) in enumerate(zip(setup.model.joint_names, serials, strict=False), start=1)
        if reports[number].registers[Register.SERIAL] != serial
    ]:
        advice = f"Check {side}.interface, and which arm its cable leads to. If a motor is new, run:"
        return failed(
            key, f"{', '.join(strangers)}: not the motor that was calibrated", to_type(advice, again)
        )
    same = [str(calibration.adapter)] if calibration.adapter and is_physical else []
    same += ["the motors' serial numbers"] if serials else []
    return passed(key, f"as calibrated: {', and '.join(same) or 'nothing here to compare'}")
