"""The tools. Each module registers one with `@tool`, and importing this package imports them all."""

from importlib import import_module
from pkgutil import iter_modules

from mimir.memory.tools.registry import TOOLS, Tool

__all__ = ["TOOLS", "Tool"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
