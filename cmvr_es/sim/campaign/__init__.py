"""Seeded runs of the whole system under faults, judged from the outside."""
