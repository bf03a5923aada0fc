"""Reads the IMU in Trio, for the haptic loop. That judges each reading, and its age, for itself."""

import contextlib

import trio

from cmvr_es.base.channels import Channel
from cmvr_es.base.settings.ume import ImuSettings
from cmvr_es.control.ume.attitude import ImuSample
from cmvr_es.devices.imu import ImuDecoder, OpenPort, Port, explain, rate_request

_POLL, _RETRY = 0.004, 0.5
"""Seconds."""


async def read_imu(settings: ImuSettings, open_port: OpenPort, channel: Channel) -> None:
    sample = ImuSample()
    while True:
        try:
            with contextlib.closing(open_port()) as port:
                port.write(rate_request())
                await _read(port, ImuDecoder(settings.mount_rpy), sample, channel)
        except OSError as error:
            cause, fix = explain(error)
            sample.problem = f"the IMU on {settings.port} cannot be read: {cause}. {fix}"
            channel.send(sample)
        await trio.sleep(_RETRY)


async def _read(port: Port, decoder: ImuDecoder, sample: ImuSample, channel: Channel) -> None:
    sample.problem = ""
    while True:
        for gravity in decoder.read(port):
            if gravity:
                sample.count, sample.time, sample.gravity[:] = sample.count + 1, trio.current_time(), gravity
            else:
                sample.corrupt_count += 1
        channel.send(sample)
        await trio.sleep(_POLL)
