"""Cameras, each in a low-priority process of its own, so that none can hold up an edge."""
