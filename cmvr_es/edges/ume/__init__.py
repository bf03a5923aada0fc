"""ume-edge: the exoskeleton's computer."""
