"""Damiao motors on a CAN-FD bus."""
