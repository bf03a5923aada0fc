"""The 3D view in the browser: a read-only observer, in its own process."""
