"""The tables, one module for each area. A change here needs a migration; a test compares the two."""

from mimir.storage.tables import access, memory, spend
from mimir.storage.tables.base import metadata

__all__ = ["access", "memory", "metadata", "spend"]
