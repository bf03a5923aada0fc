"""Replays a recording, and exports its episodes as tables."""
