"""robot-edge: the robot's computer."""
