"""Limits, modes and link rules. Pure: no I/O, threads, Trio or clock reads."""
