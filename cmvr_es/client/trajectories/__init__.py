"""Trajectories from CSV files: reads them, checks them offline, and runs them on a robot."""
