"""Checks a rig without enabling a motor, and says how to fix what is wrong."""
