"""Exports the robot's recordings as a LeRobot v3.0 dataset, without LeRobot.

docs/how-to/datasets.md is the manual.
"""
