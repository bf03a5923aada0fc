"""Measures a robot arm's friction and payload from a slow sweep. docs/how-to/calibrate.md is the manual."""
