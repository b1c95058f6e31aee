"""Finds the lines of a command's output that say what went wrong."""

import re

from mimir import redact
from mimir.agents.hooks.shell import ShellCommand
from mimir.contract.recall import MOST_ERRORS

_READ_CHARS = 30_000  # from each end
_LINE_CHARS = 300
_SHORTEST_LINE = 8
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Signs of failure. A line with more of them says more.
_SIGN = re.compile(
    r"""\w(?:Error|Exception)\b[^:\n]{0,30}:\ | \b(?:[a-z_]+\.){2,}[A-Z]\w+:\ | \bE[A-Z]{5,}\b(?<!EXPECTED)(?<!EXISTS)
    | \b(?:FAIL|FAILED|ERROR|FATAL)\b | ERR!
    | (?i:\b(?:error|fatal|panic)(?:\[\w+\]|\ \w+\d)?: | ^(?:npm\ )?error\ | level=error
      | \b(?:failed|panicked|denied|refused|not\ found|no\ such|cannot|can't|could\ not|couldn't|unable\ to|timed\ out
        |undefined(?::|\ reference)|already\ in\ use|segmentation\ fault|killed|aborted)(?!\w))
    """,
    re.VERBOSE | re.MULTILINE,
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
    if exit_code:  # it may say what is wrong in any words, and most often does so last
        lines = _lines(output)
        telling = _most_telling(lines)
        return list(dict.fromkeys([*telling, *lines[-1:]]))[:MOST_ERRORS] if telling else lines[-MOST_ERRORS:]
    return None if exit_code == 0 and not command.hides_status else error_lines(output) or None


def error_lines(output: str) -> list[str]:
    """The few most telling lines, masked. Empty if no line shows a sign of failure."""
    return _most_telling(_lines(output)) if _SIGN.search(_COLOUR.sub("", _ends(output, _READ_CHARS))) else []


def _most_telling(lines: list[str]) -> list[str]:
    """Of lines with equally many signs, those at the ends: a compiler names the cause first, an interpreter last."""
    signed = [(signs, line) for line in lines if (signs := len(_SIGN.findall(line)))]
    places = sorted(range(len(signed)), key=lambda place: (-signed[place][0], min(place, len(signed) - 1 - place)))
    return [signed[place][1] for place in places[:MOST_ERRORS]]


def _lines(output: str) -> list[str]:
    masked = redact.text(_COLOUR.sub("", _ends(output, 2 * _READ_CHARS)))
    # Cut again, since the first cut may have parted a secret from what gives it away.
    lines = (line.strip()[:_LINE_CHARS] for line in _ends(masked, _READ_CHARS).splitlines())
    lines = (_DECORATION.sub("", line).strip(" =_") for line in lines)
    return list(dict.fromkeys(line for line in lines if len(line) > _SHORTEST_LINE and not _NOISE.match(line)))


def _ends(text: str, chars: int) -> str:
    return text if len(text) <= 2 * chars else f"{text[:chars]}\n{text[-chars:]}"
