"""Faults done to real servers on loopback. Each scenario asserts what must hold and returns what it counted."""
