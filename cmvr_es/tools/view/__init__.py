"""The 3D view in the browser: an observer in its own process, which can move only a simulated wearer."""
