"""Simulated physics and motors. Everything above the CAN bus is the production code."""
