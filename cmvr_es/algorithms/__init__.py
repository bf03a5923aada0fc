"""Model-based maths for the two arms. Pure: no I/O, threads, Trio or clock reads."""
