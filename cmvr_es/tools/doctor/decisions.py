"""The settings that an owner must decide before an edge starts, each with a line to type."""

from cmvr_es.base.settings.common import LinkSettings
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.hardware_gate import missing_for_hardware, missing_for_network
from cmvr_es.tools.doctor.arm import Settings
from cmvr_es.tools.doctor.checks import Check, failed, passed, skipped, to_type, warning

_EXAMPLES = {
    "enabled": {"robot": "true", "ume": "true"},
    "status_whitelist": {"robot": "[0, 1]", "ume": "[0, 1]"},
    "max_mos_temperature": {"robot": "70", "ume": "55"},
    "max_coil_temperature": {"robot": "80", "ume": "60"},
    "motor_timeout_ms": {"robot": "0", "ume": "100"},
    "on_exit": {"robot": '"torque-off"'},
}
_UNDECIDED = "the edge will not start without it"


def check_hardware(settings: Settings) -> list[Check]:
    if not settings.has_interlocks:
        return [skipped("hardware", "no arm is physical")]
    if not (missing := missing_for_hardware(settings)):
        return [passed("hardware", "every decision that real motors need is made")]
    # An arm's own checks report its calibration.
    return [
        failed(key, _UNDECIDED, _with_example(key, advice, settings.edge))
        for key, advice in map(_split, missing)
        if not key.endswith(".calibration")
    ]


def check_network(link: LinkSettings, address: Address) -> list[Check]:
    """Empty unless the link leaves this computer with no keys."""
    if missing := missing_for_network(link, address):
        return [failed(key, _UNDECIDED, advice) for key, advice in map(_split, missing)]
    if link.tls or address.is_loopback:
        return []
    fix = "Make keys with `cmvr-es certs`, set link.tls, and remove link.allow_insecure_network."
    return [warning("link.tls", f"no TLS on {address}: anyone on this network can move the arm", fix)]


def _split(missing: str) -> tuple[str, str]:
    key, _, advice = missing.partition(": ")
    return key, advice[0].upper() + advice[1:]


def _with_example(key: str, advice: str, edge: str) -> str:
    table, _, name = key.partition(".")
    if name == "peer_calibration_hash":
        source = "`cmvr-es calibrate` offers to write it, and `cmvr-es doctor` prints it for the other edge."
        return to_type(f"{advice} {source} Under [{table}]:", f'{name} = "THAT HASH"')
    if "drives' own watchdog" in advice:  # For which the usual example, 0, will not do.
        return advice
    if value := _EXAMPLES.get(name, {}).get(edge):
        return to_type(f"{advice} Under [{table}], for example:", f"{name} = {value}")
    return advice
