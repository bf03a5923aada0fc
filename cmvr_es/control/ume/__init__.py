"""The exoskeleton's haptic step."""
