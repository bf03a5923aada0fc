"""Control laws for the exoskeleton."""
