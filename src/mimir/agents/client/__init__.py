"""Calls to a Mimir server or to the local data folder: the Python client, its transports and the stdio bridge."""
