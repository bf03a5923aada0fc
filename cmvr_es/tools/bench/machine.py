"""The particulars of this computer that bear on its timing."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from cmvr_es.base.pacing import may_use_realtime
from cmvr_es.base.settings.common import DeviceSettings

_GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")


def particulars() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "virtual": " hypervisor" in cpuinfo,
        "kernel": platform.release(),
        "realtime_kernel": "PREEMPT_RT" in platform.version(),
        "realtime_allowed": may_use_realtime(DeviceSettings().priority),
        "governor": _GOVERNOR.read_text().strip() if _GOVERNOR.exists() else None,
        "python": platform.python_version(),
        "load_before": os.getloadavg()[0],
    }
