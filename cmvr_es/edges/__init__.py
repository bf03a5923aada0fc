"""The two programs, and what they have in common."""
