"""Typed settings and calibration files."""
