"""The virtual cable to the emulator: a veth pair, and a network namespace to keep it in."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.sim.ethercat.chain import ETHER_TYPE

_CLONE_NEWNET = 0x4000_0000
_SIOCGIFFLAGS, _SIOCETHTOOL, _GET_DRIVER_INFO, _DRIVER_INFO_SIZE, _IS_UP = 0x8913, 0x8946, 3, 196, 1
_libc = ctypes.CDLL(None, use_errno=True)


def open_far_end(name: str, near: str) -> socket.socket:
    """`near` is the master's end, for the advice."""
    advice = f"`ip link add {near} up type veth peer name {name} && ip link set {name} up`"
    if name not in (each for _, each in socket.if_nameindex()):
        raise CmvrError(f"--interface: there is no {name[:40]!r}. Make the pair with {advice}.")
    driver, is_up = _describe(name)
    if driver != "veth":  # Made-up replies must never reach a network that has real drives on it.
        raise InputError(f"--interface: {name} is not a veth. The emulator serves only on a virtual cable.")
    if not is_up:
        raise CmvrError(f"--interface: {name} is down. Run `ip link set {name} up`.")
    try:
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    except PermissionError:
        raise CmvrError(
            "the emulator may not open a raw socket. Run it, and robot-edge, in a network namespace of "
            "your own: `unshare --map-root-user --net`."
        ) from None
    wire.bind((name, ETHER_TYPE))
    return wire


def _describe(name: str) -> tuple[str, bool]:
    """Its driver, and whether it is up. /sys would show the namespace that mounted it, and not ours."""
    info = ctypes.create_string_buffer(struct.pack("I", _GET_DRIVER_INFO), _DRIVER_INFO_SIZE)
    request = struct.pack("16sP16x", name.encode(), ctypes.addressof(info))
    with socket.socket() as probe:
        (flags,) = struct.unpack_from("16xH", fcntl.ioctl(probe, _SIOCGIFFLAGS, request))
        try:
            fcntl.ioctl(probe, _SIOCETHTOOL, request)
        except OSError:  # Loopback has no driver.
            return "", False
    return info.raw[4:].partition(b"\0")[0].decode(), bool(flags & _IS_UP)


@contextmanager
def private_cable(near: str, far: str) -> Iterator[None]:
    """Moves this thread, and so all that it starts, to a new network with only loopback and one veth pair.

    It takes root, or `unshare --map-root-user --net`.
    """
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        if _libc.unshare(_CLONE_NEWNET):
            raise CmvrError(
                f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}. "
                "Run this as root, or after `unshare --map-root-user --net`."
            )
        try:
            _ip("link set lo up", f"link add {near} up type veth peer name {far}", f"link set {far} up")
            yield
        finally:
            if _libc.setns(home.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "cannot go back to the first network namespace")


def _ip(*commands: str) -> None:
    try:
        done = subprocess.run(
            ["ip", "-batch", "-"], input="\n".join(commands), capture_output=True, text=True
        )
    except FileNotFoundError:
        raise CmvrError("cannot make a veth pair without `ip`. Install iproute2.") from None
    if done.returncode:
        raise CmvrError(f"cannot make a veth pair: {done.stderr.strip()}. Load the kernel's veth module.")
