"""Paced threads, and the channels between them and Trio."""
