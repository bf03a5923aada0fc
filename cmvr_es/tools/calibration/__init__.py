"""Finds how an arm's motors are mounted, with a person moving the passive arm."""
