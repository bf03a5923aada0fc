"""Arm descriptions, and their kinematics and dynamics."""
