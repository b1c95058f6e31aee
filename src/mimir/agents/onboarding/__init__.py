"""Filling memory on the first day from what the agents already keep on this machine."""
