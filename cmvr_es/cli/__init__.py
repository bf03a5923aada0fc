"""The command line: builds backends and observers, and hands them to an edge."""
