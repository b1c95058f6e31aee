"""One module for each coding agent. A new module is all that a new agent needs."""
