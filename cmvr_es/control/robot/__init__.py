"""The robot's servo step."""
