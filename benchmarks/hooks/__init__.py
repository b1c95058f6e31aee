"""Benchmarks of what hooks deliver, and of what they cost."""
