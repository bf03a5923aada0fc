"""Ways to run a Python module on a kernel that has vcan, and on a network that nothing else shares."""

import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
GUEST = CHECKOUT / ".guest_cache"
"""What .ci/prepare-guest makes."""
_OWN_NETWORK = ["unshare", "--map-root-user", "--net"]


def host_has_vcan():
    try:
        socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW).close()
        probe = [*_OWN_NETWORK, "ip", "link", "add", "vcan0", "type", "vcan"]
        return subprocess.run(probe, capture_output=True, timeout=60).returncode == 0
    except OSError:
        return False


def guest_is_ready():
    return bool(shutil.which("qemu-system-x86_64")) and (GUEST / "initramfs").is_file()


def host_command(module):
    return [*_OWN_NETWORK, sys.executable, "-m", module]


def guest_command(module, scratch):
    """One boot, in software and with no network card. It sees Python and the checkout, read-only."""
    folders = {Path(folder).resolve() for folder in ("/usr", sys.base_prefix, sys.prefix, CHECKOUT)}
    shared = sorted(folder for folder in folders if not folders & set(folder.parents))
    job = [f"share host{n} {shlex.quote(str(folder))}" for n, folder in enumerate(shared)]
    python = Path(sys.prefix).resolve() / "bin" / "python"
    job += [shlex.join(["cd", str(CHECKOUT)]), shlex.join([str(python), "-u", "-m", module])]
    (scratch / "run").write_text("\n".join(job) + "\n")

    command = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "768", "-nic", "none"]
    command += ["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", GUEST / "vmlinuz", "-initrd", GUEST / "initramfs"]
    command += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests"]
    for tag, folder in [("job", scratch), *((f"host{n}", folder) for n, folder in enumerate(shared))]:
        path = str(folder).replace(",", ",,")
        options = "security_model=none,readonly=on,multidevs=remap"
        command += ["-virtfs", f"local,path={path},mount_tag={tag},{options}"]
    return command
