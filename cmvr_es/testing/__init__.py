"""The whole rig on simulated time, for testing policies and settings. See docs/how-to/testing.md."""

from cmvr_es.testing.rig import Rig, Truth, open_rig

__all__ = ["Rig", "Truth", "open_rig"]
