"""Bring-up, the benchmark, reports, the panel and the 3D view."""
