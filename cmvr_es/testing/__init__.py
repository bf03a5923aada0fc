"""The whole rig on simulated time, for testing policies and settings. docs/testing.md is the manual."""

from cmvr_es.testing.rig import Rig, Truth, open_rig

__all__ = ["Rig", "Truth", "open_rig"]
