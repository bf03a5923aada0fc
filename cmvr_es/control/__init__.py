"""All that decides what the motors are told. Pure: no I/O, threads, Trio or clock reads."""
