"""An edge's MCAP recordings. The names here give their episodes as arrays: see docs/how-to/datasets.md."""

from typing import TYPE_CHECKING

from cmvr_es.base.errors import InputError
from cmvr_es.recording.values import Episode, Gap, RobotSamples, UmeSamples

if TYPE_CHECKING:
    from cmvr_es.recording.dataset import read_episodes
else:

    def __getattr__(name):
        # Late, because every edge imports this package, and none needs MCAP or protobuf.
        if name != "read_episodes":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from cmvr_es.recording.dataset import read_episodes

        return read_episodes


__all__ = ["Episode", "Gap", "InputError", "RobotSamples", "UmeSamples", "read_episodes"]
