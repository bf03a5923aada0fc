"""Status documents on a terminal."""
