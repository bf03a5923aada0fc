"""Bridges to other robotics software. The edges never import them."""
