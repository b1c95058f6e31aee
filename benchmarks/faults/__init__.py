"""Runs the fault scenarios of `tests.support.faults` at full size, and times search during bulk work."""
