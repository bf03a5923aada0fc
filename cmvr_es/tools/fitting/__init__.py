"""Measures a robot arm's friction and payload from a slow sweep. docs/fitting.md is the manual."""
