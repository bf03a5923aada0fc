"""Measures the production code against this computer's own baselines."""
