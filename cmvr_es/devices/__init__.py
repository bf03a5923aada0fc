"""Arms: the `RobotArm` interface and its backends."""
