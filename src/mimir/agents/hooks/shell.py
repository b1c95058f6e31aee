"""Reads a shell command without running it: which files it opens, and what it runs."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice, pairwise
from pathlib import Path, PurePath

_LONGEST = 8000
_MOST_MATCHES = 5  # a wider pattern is a search through the tree, not a reading of each file
_OPENS = {
    *("cat", "head", "tail", "less", "more", "nl", "bat", "tac", "sed", "awk", "grep", "egrep", "rg", "cut", "jq"),
    *("yq", "diff", "tee", "patch", "perl", "ed", "vi", "vim", "nano", "cp", "mv", "type", "get-content"),
    *("set-content", "git diff", "git show", "git blame", "git grep", "git log"),
}
_ONLY_LOOKS = _OPENS | {"cd", "ls", "find", "echo", "printf", "pwd", "wc", "sort", "which", "git status"}
_WRAPPERS = {"sudo", "env", "time", "command", "exec", "nice", "npx", "timeout", "then", "do", "if", "{", "!"}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_ASSIGNMENT_OR_DURATION = re.compile(r"\w+=|[\d.]+[smh]?$")
_ALTERNATIVES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_HEREDOC = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n).*?(?:^\t*\2$|\Z)", re.DOTALL | re.MULTILINE)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_OPENED_BY_SCRIPT = re.compile(r"(?:open|Path|readFile|writeFile)(?:Sync)?\(\\?['\"]([^'\"\\\n]+)")


def patched_files(text: str, folder: Path) -> list[Path]:
    """The files named in a patch in the `apply_patch` format."""
    return [folder / name for name in _PATCHED.findall(text)]


class ShellCommand:
    def __init__(self, line: str) -> None:
        self._line = line
        self._commands = list(_simple_commands(line[:_LONGEST]))

    def files(self, folder: Path) -> list[Path]:
        """The existing files that it reads or edits."""
        found = patched_files(self._line, folder)
        found += [folder / name for name in _OPENED_BY_SCRIPT.findall(self._line[:_LONGEST])]
        current = folder
        for words in self._commands:
            if words[0] == "cd" and words[1:]:
                current /= words[1]
            within = words[2] if words[:2] == ["git", "-C"] and words[2:] else ""
            redirected = [word for before, word in pairwise(words) if before in ("<", ">", ">>")]
            for word in words[1:] if _program(words) in _OPENS else redirected:
                name = word.rpartition(":")[2] if words[0] == "git" else word
                # A `cd` may have been in a subshell, or the agent may report the folder in which the command ended.
                found += [*filter(_is_file, _expand(name, current / within))] or _expand(name, folder / within)
        return [file for file in dict.fromkeys(found) if _is_file(file)]

    @property
    def task(self) -> list[list[str]]:
        """What it runs, less options, variables and all that only looks at files. Two tries at one thing share it."""
        return [
            [PurePath(words[0]).name, *(word for word in _before_redirection(words[1:]) if not word.startswith("-"))]
            for words in self._commands
            if _program(words) not in _ONLY_LOOKS
        ]

    @property
    def hides_status(self) -> bool:
        """Whether it can succeed though its task failed, as `make | tail` does."""
        return _program(self._commands[-1]) in _ONLY_LOOKS | {"true"} if self._commands else False


def _simple_commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(_HEREDOC.sub(r"\1", line).replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    tokens: list[str] = []
    with suppress(ValueError):  # an open quotation ends the reading
        tokens.extend(lexer)
    for is_separator, group in groupby(tokens, lambda token: bool(token) and not token.strip("();|&\n")):
        words = [] if is_separator else list(group)
        while words and (words[0] in _WRAPPERS or _ASSIGNMENT_OR_DURATION.match(words[0])):
            del words[0]
        if len(words) > 2 and PurePath(words[0]).name in _SHELLS and re.fullmatch(r"-\w*c", words[1]):
            yield from _simple_commands(words[2])
        elif words and words[0] != "export":
            yield words


def _program(words: list[str]) -> str:
    name = PurePath(words[0]).name.lower()
    subcommands = (word for before, word in pairwise(words) if not word.startswith("-") and before not in ("-C", "-c"))
    return f"git {next(subcommands, '')}" if name == "git" else name


def _before_redirection(words: list[str]) -> list[str]:
    end = next((place for place, word in enumerate(words) if word[:1] in ("<", ">") or word == "&>"), len(words))
    return words[: end - 1] if 0 < end < len(words) and words[end - 1] in ("1", "2") else words[:end]


def _expand(word: str, folder: Path) -> list[Path]:
    if braces := _ALTERNATIVES.fullmatch(word):
        return [folder / f"{braces[1]}{each}{braces[3]}" for each in braces[2].split(",")[:_MOST_MATCHES]]
    file = folder / word.removeprefix("$PWD/")
    if "*" not in file.name:
        return [file]
    with suppress(OSError, ValueError):
        matches = list(islice(file.parent.glob(file.name), _MOST_MATCHES + 1))
        return sorted(matches) if len(matches) <= _MOST_MATCHES else []
    return []


def _is_file(file: Path) -> bool:
    with suppress(OSError):  # a word may be too long for a name
        return file.is_file()
    return False
