"""What can be learned from a recording, and from a benchmark."""
