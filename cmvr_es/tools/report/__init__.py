"""Explains a run from its recordings, in one pass over each and in bounded memory."""
