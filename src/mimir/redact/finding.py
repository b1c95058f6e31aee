"""Where the secrets in a text are."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from mimir.redact.generated import generated
from mimir.redact.judging import is_random, is_secret, is_stand_in
from mimir.redact.labels import labelled
from mimir.redact.rules import CONTEXTS
from mimir.redact.tokens import Span, private_keys, tokens

_COLOUR = re.compile(r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB])|\^\[|␛)\[[0-9;]{0,20}+[mK]")
_URL_PASSWORD = re.compile(
    r"""://(?P<user>[^\s/:"'<>\[\]`]*+):"""
    r"""(?P<secret>(?:[^\s:@"<>`]++|:(?!//))++(?:@[^\s/@"'<>`,]*+(?=@))*+)@(?!sha\d++:)(?=[\w\[$<{(/])"""
)
_URL_TOKEN = re.compile(r"https?://([A-Za-z0-9_-]{24,}+)(?::(?:x-oauth-basic)?)?@(?![\w.-]{0,40}sentry)")
_SHORT_WORD = re.compile(r".{1,3}|[a-z]{4,5}|[A-Z]+(?:_[A-Z]+)+")
_PORT = re.compile(r"(?:[0-9]{1,5}|\$[A-Z_]++|(?i:port))[/?#,;|)\]]")
_PATH = re.compile(r"[\w.-]*+(?:/[\w.~-]*+)++(?:\?.*)?")


def find_secrets(text: str) -> list[Span]:
    """Gives the start and end of each secret, in order. They may overlap."""
    # Colour codes and Markdown's escapes are replaced by as many plain characters, so that offsets still hold.
    text = text.replace("\\_", "__")
    if "[" in text:
        text = _COLOUR.sub(lambda code: " " * len(code[0]), text)
    known = sorted([*tokens(text), *private_keys(text), *labelled(text), *_in_urls(text), *_in_contexts(text)])
    return sorted([*known, *_apart_from(known, generated(text))])


def _apart_from(known: list[Span], guessed: Iterator[Span]) -> Iterator[Span]:
    """A rule that knows the syntax also knows better where the secret starts and ends."""
    reach = list(accumulate((end for _, end in known), max))
    for start, end in guessed:
        before = bisect_left(known, (end, 0))
        if not before or reach[before - 1] <= start:
            yield start, end


def _in_urls(text: str) -> Iterator[Span]:
    if "@" not in text:
        return
    for found in _URL_PASSWORD.finditer(text):
        password = found["secret"]
        if _SHORT_WORD.fullmatch(password) or password == found["user"] or is_stand_in(password.replace("%20", " ")):
            continue
        # `host:8080/path@v1` and `git@host:org/repo@v1` have the shape of a password with a slash in it.
        is_web = text.endswith(("http", "https", "ws", "wss"), 0, found.start())
        if _PORT.match(password) and (is_web or "=" in password.rstrip("=") or not is_random(password)):
            continue
        is_path = _PATH.fullmatch(password) and (
            password.islower() or found["user"].startswith("git@") or password[-1] == "/"
        )
        if not is_path or is_random(password):
            yield found.span("secret")
    for found in _URL_TOKEN.finditer(text):
        if is_random(found[1]):
            yield found.span(1)


def _in_contexts(text: str) -> Iterator[Span]:
    for context in CONTEXTS:
        if context.literal in text:
            for found in re.finditer(context.pattern, text):
                if is_secret(found[1], context.strength):
                    yield found.span(1)
