"""A recording's episodes, as a stream of blocks of samples or as whole arrays."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.recording.outline import Part, outline_of
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.recording.schema import Message, Topic
from cmvr_es.recording.signals import OBJECT, Block, Sample, Signals
from cmvr_es.recording.values import Episode, RobotSamples, UmeSamples

BLOCK_SAMPLES = 4096


class _Held(NamedTuple):
    """A tick, and how long it was the newest."""

    tick: Message
    link: Message
    until: float
    follows_gap: bool


class _Scenes:
    """Reads them apart from the ticks, since in the file a scene may come just after a later tick."""

    def __init__(self, recording: Recording) -> None:
        self._records = recording.records([Topic.SCENE])
        self._newest: Message = None
        self._next = next(self._records, None)

    def at(self, time: float) -> Message:
        """The newest by then, or None. Times must not go back."""
        while self._next and self._next.message.time <= time:
            self._newest, self._next = self._next.message, next(self._records, None)
        return self._newest


class Dataset:
    """It reads the file twice, in bounded memory, so `progress` counts up to twice the file's size."""

    def __init__(
        self, recording: Recording, rate: float | None, discarded: bool, progress: Progress | None = None
    ) -> None:
        if rate is not None and not 0 < rate <= recording.header.rate_hz:
            raise InputError(
                f"cannot resample to {rate:g} Hz. Give a rate above 0, and at most the "
                f"{recording.header.rate_hz:g} Hz of {recording.path}."
            )
        self.recording, self.rate, self._progress = recording, rate, progress
        self._outline = outline_of(recording, progress)
        self.signals = Signals(recording.header, self._outline.objects)
        self.parts = [part for part in self._outline.parts if discarded or not part.span.discarded]
        self.left_out = len(self._outline.parts) - len(self.parts)

    def blocks(self) -> Iterator[tuple[Part, Block, bool]]:
        """Each with its episode, and whether it is the last of that. The last may be empty."""
        ticks, scenes = self._held_ticks(), _Scenes(self.recording) if self.signals.objects else None
        held = next(ticks, None)
        for part in self.parts:
            while held and held.tick.time < part.span.start:
                held = next(ticks, None)
            first, segment = held, 0
            while first and held and held.tick.time in part.span:
                segment += held.follows_gap and held is not first
                for frame in self._frames(first.tick, held, part.span.stop):
                    scene = scenes and scenes.at(held.tick.time)
                    self.signals.add(Sample(frame, segment, held.tick, held.link, scene))
                if len(self.signals) >= BLOCK_SAMPLES:
                    yield part, self.signals.take(), False
                held = next(ticks, None)
            yield part, self.signals.take(), True

    def _frames(self, first: Message, held: _Held, stop: float) -> range:
        """Those that this tick supplies: at a rate, each whose instant came while it was the newest."""
        if self.rate is None:
            frame = held.tick.index - first.index
            return range(frame, frame + 1)
        start, stop = held.tick.time - first.time, min(held.until, stop) - first.time
        return range(math.ceil(start * self.rate), math.ceil(stop * self.rate))

    def _held_ticks(self) -> Iterator[_Held]:
        def second_pass(done: int) -> None:
            if self._progress:
                self._progress(self.recording.size + done)

        records = islice(self.recording.records([Topic.TICK], second_pass), self._outline.ticks)
        field = "robot" if self.recording.header.edge == "ume" else "authority"
        resumptions, link = self._outline.resumptions, None
        for tick, following in pairwise(chain((record.message for record in records), [None])):
            assert tick is not None
            if link is None or tick.inputs.HasField(field):
                link = getattr(tick.inputs, field)
            if following is None or following.index in resumptions:
                until = math.nextafter(tick.time, math.inf)
            else:
                until = following.time
            yield _Held(tick, link, until, tick.index in resumptions)


def open_recordings(paths: Iterable[str | os.PathLike[str]]) -> list[Recording]:
    """One that is named twice is refused, since its episodes would count double in training."""
    recordings: dict[Path, Recording] = {}
    for recording in map(Recording, map(Path, paths)):
        if recordings.setdefault(recording.path.resolve(), recording) is not recording:
            raise InputError(f"{recording.path} is named twice. Name each recording once.")
    if not recordings:
        raise InputError("no recording was named. Give one .mcap file or more.")
    return list(recordings.values())


def read_episodes(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    rate: float | None = None,
    discarded: bool = False,
) -> Iterator[Episode]:
    """The episodes of a recording, or of several, in order, and in memory one at a time.

    With a `rate` in Hz, each sample is the newest tick at its instant, with that tick's own times.
    `discarded` includes those that the operator discarded. Raises `InputError` at once for a file that is not
    a recording.
    """
    recordings = open_recordings([path] if isinstance(path, str | os.PathLike) else path)
    return chain.from_iterable([_episodes(Dataset(each, rate, discarded)) for each in recordings])


def _episodes(dataset: Dataset) -> Iterator[Episode]:
    blocks: list[Block] = []
    for part, block, last in dataset.blocks():
        blocks.append(block)
        if last:
            whole = {name: np.concatenate([each.pop(name) for each in blocks]) for name in list(block)}
            blocks.clear()
            yield _episode(dataset, part, whole)


def _episode(dataset: Dataset, part: Part, block: Block) -> Episode:
    def of(body: str) -> Block:
        return {name.removeprefix(body): block.pop(name) for name in list(block) if name.startswith(body)}

    robot, ume, span = of("robot_"), of("ume_"), part.span
    return Episode(
        number=span.number,
        task=span.task,
        edge=dataset.recording.header.edge,
        joints=dataset.signals.joints,
        ume_joints=dataset.signals.ume_joints,
        discarded=span.discarded,
        cut_off=part.cut_off,
        gaps=part.gaps,
        robot=RobotSamples(**robot),
        ume=UmeSamples(**ume) if ume else None,
        recording=dataset.recording.path,
        success=span.success,
        seed=span.seed,
        objects=of(OBJECT),
        **block,
    )
