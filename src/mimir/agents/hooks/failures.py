"""Finds the lines of a command's output that say what went wrong."""

import re

from mimir import redact
from mimir.agents.hooks.shell import ShellCommand
from mimir.contract.recall import MOST_ERRORS

_READ_CHARS = 30_000  # from each end
_LINE_CHARS = 300
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NAMED_ERROR = re.compile(
    r"\w(?:Error|Exception)\b[^:\n]{0,30}: \S|(?i:\b(?:error|fatal|panic|err!)(?:\[\w+\]| \w+\d)?:? \S)"
)
_TROUBLE = re.compile(
    r"(?i:\b(?:errors?|fail(?:ed|ure|s)?|fatal|panicked|denied|refused|not found|no such|cannot|can't|could not|unable"
    r"|timed out|invalid|missing|undefined|unknown|already in use|segmentation fault|killed|aborted)\b)"
    r"|\w(?:Error|Exception)\b|\bE[A-Z]{5,}\b(?<!EXPECTED)"
)
# Frames, source lines, tallies and the agent's own wrapping, which tell no failure from another.
_NOISE = re.compile(
    r"""(?:at\ \S.*[:(]|File\ "|Traceback\ |raise\ |throw\ |except\b|>\ |\d*\ *\||warning\b|warn\b|npm\ warn)
    | (?:exit\ code|process\ exited|process\ group|wall\ time|chunk\ id|original\ token)
    | command\ (?:exited|failed\ with)
    | .*\b(?:0\ (?:failed|errors?|failures?)\b|\d+\ (?:passed|errors?|failures?)(?:[,;.)]|\ in\ |\ generated|$))
    | (?:[\w ]+:\ +)?\d+\ failed
    | .*(?:\b(?:failures|errors|failed)[=:]\ ?\d|\bPASSED\b|\.\.\.\ ok$)
    | make(?:\[\d+\])?:\ \*\*\*.*Error\ \d+$|.*complete\ log\ of\ this\ run|</?\w+>$|\(empty\)$|[✓✔]
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DECORATION = re.compile(r"^(?:Output:|E\s|FAILED \S+ - |\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]?|[\s=_*#!-]{2,})+")


def failure_lines(command: ShellCommand, output: str, exit_code: int | None) -> list[str] | None:
    """The error's lines, or None if the command passed. Where the exit code is not told, the output decides."""
    if exit_code:
        return error_lines(output) or last_lines(output)
    return None if exit_code == 0 and not command.hides_status else error_lines(output) or None


def error_lines(output: str) -> list[str]:
    """The few most telling lines, masked. Empty if no line speaks of trouble."""
    if not _TROUBLE.search(output[:_READ_CHARS]) and not _TROUBLE.search(output[-_READ_CHARS:]):
        return []
    lines = [line for line in _lines(output) if _TROUBLE.search(line) or _NAMED_ERROR.search(line)]
    lines = [line for line in lines if _NAMED_ERROR.search(line)] or lines
    # A compiler names the cause first, and an interpreter last.
    return lines if len(lines) <= MOST_ERRORS else [lines[0], *lines[1 - MOST_ERRORS :]]


def last_lines(output: str) -> list[str]:
    """The end of the output, masked, for a command that is known to have failed."""
    return _lines(output)[-2:]


def _lines(output: str) -> list[str]:
    masked = redact.text(_COLOUR.sub("", _ends(output, 2 * _READ_CHARS)))
    # Cut again, since the first cut may have parted a secret from what gives it away.
    lines = (line.strip()[:_LINE_CHARS] for line in _ends(masked, _READ_CHARS).splitlines())
    lines = (_DECORATION.sub("", line).strip(" =_") for line in lines)
    return list(dict.fromkeys(line for line in lines if " " in line and not _NOISE.match(line)))


def _ends(text: str, chars: int) -> str:
    return text if len(text) <= 2 * chars else f"{text[:chars]}\n{text[-chars:]}"
