"""Starts ROS, reads the node's parameters, and runs the executor's thread beside Trio until a signal
comes."""

import math
import signal
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import rclpy
import trio
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from cmvr_es.base.errors import InputError
from cmvr_es.base.pacing import freeze_heap, set_priority
from cmvr_es.client import open_robot
from cmvr_es.client.opening import expected_models
from cmvr_es.integrations.ros.bridge import Options
from cmvr_es.integrations.ros.node import BridgeNode

_DEFAULTS = {"robot": "", "settings": "", "arms": "", "tls": "", "priority": 20, **Options()._asdict()}
_RANGES = {"priority": (0, 99), "idle_timeout": (0.1, 3600.0), "stamp_tolerance": (0.01, 1.0)}


def run(flags: Mapping[str, Any], arguments: list[str]) -> None:
    """`flags` are parameters from the command line. `arguments` may hold --ros-args."""
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("cmvr_es")
    except Exception as error:  # rclpy has no common class for these.
        raise InputError(f"ROS could not start: {error}. Check what follows --ros-args.") from None
    try:
        trio.run(_run, node, {name: _parameter(node, name, flags.get(name)) for name in _DEFAULTS})
    finally:
        rclpy.try_shutdown()


def _parameter(node: Any, name: str, flag: Any) -> Any:
    """A flag comes before --ros-args. All are read-only, since anyone on the network could set them."""
    default, descriptor = _DEFAULTS[name], ParameterDescriptor(read_only=True, dynamic_typing=True)
    value = node.declare_parameter(name, flag or default, descriptor, ignore_override=bool(flag)).value
    if type(value) is not type(default) and (type(value), type(default)) != (int, float):
        raise InputError(f"the parameter {name} is {value!r}. Give a {type(default).__name__}.")
    low, high = _RANGES.get(name, (-math.inf, math.inf))
    if name in _RANGES and not low <= value <= high:
        raise InputError(f"the parameter {name} is {value!r}. Give {low:g} to {high:g}.")
    return value


async def _run(node: Any, values: Mapping[str, Any]) -> None:
    address, settings, arms, tls = (values[name] or None for name in ("robot", "settings", "arms", "tls"))
    models = expected_models(settings, arms)
    connect = partial(open_robot, address, settings=settings, arms=arms, tls=tls, models=models)
    options = Options(*(values[name] for name in Options._fields))
    executor, log = SingleThreadedExecutor(), node.get_logger()
    executor.add_node(node)
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with trio.open_nursery() as nursery:
            host = BridgeNode(node, list(models.values()), options, nursery)
            try:
                from cmvr_es.integrations.ros.action import TrajectoryAction
            except ImportError as error:
                log.warning(
                    f"There is no FollowJointTrajectory action ({error}). Install control_msgs for it."
                )
            else:
                TrajectoryAction(host)
            freeze_heap()
            sys.setswitchinterval(500e-6)  # At the default, a proposal could wait 5 ms for the GIL.
            nursery.start_soon(_spin, executor)
            nursery.start_soon(host.bridge.run, connect)
            _ask_for_priority(values["priority"], log.warning)
            received = await anext(signals)
            nursery.cancel_scope.cancel()
    if received == signal.SIGINT:
        raise KeyboardInterrupt


async def _spin(executor: Any) -> None:
    """The thread has ordinary priority, so a flood cannot starve the computer.

    If it fails, the bridge ends.
    """
    spinning = True

    def spin() -> None:
        while spinning:
            executor.spin_once(timeout_sec=1.0)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(trio.to_thread.run_sync, spin, thread_name="rclpy"))
        try:
            await trio.sleep_forever()
        finally:
            spinning = False
            executor.wake()


def _ask_for_priority(priority: int, warn: Callable[[str], None]) -> None:
    try:
        set_priority(priority)
    except PermissionError:
        warn(f"Real-time scheduling was refused. Raise this user's rtprio limit to {priority} to allow it.")
