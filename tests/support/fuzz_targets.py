"""What must hold of each parser for any input. `scripts/fuzz` searches for exceptions, and the tests sample them.

Each target has the pieces that its inputs are made of, which are also the fuzzer's dictionary.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from mimir import redact
from mimir.agents.setup import jsonc
from mimir.contract import frontmatter
from mimir.contract.arguments import File
from mimir.contract.errors import InvalidParams, InvalidPath, TooLarge
from mimir.contract.files import export_name, parse_file
from mimir.contract.limits import SUMMARY_CHARS, TITLE_CHARS
from mimir.contract.markdown import describe
from mimir.contract.paths import normalize_prefix
from mimir.contract.repos import repo_key
from mimir.errors import InvalidUsage
from mimir.pricing import StreamUsage
from mimir.search import passages
from mimir.search.documents import Document
from mimir.search.index import ProjectIndex
from mimir.search.ranking import rank
from mimir.search.snippets import snippet
from mimir.server.gateway.formats import FORMATS
from mimir.server.gateway.meter import Meter
from mimir.server.gateway.progress import Progress


class Target(NamedTuple):
    check: Callable[[str], None]
    pieces: list[str]


TARGETS: dict[str, Target] = {}


def target(pieces):
    """Registers a check. Its pieces are separated by ¦."""

    def register(check):
        TARGETS[check.__name__] = Target(check, pieces.split("¦"))
        return check

    return register


@target(
    "---\n¦+++\n¦\n¦\n---\n¦title: ¦cites: ¦kind: ¦mimir_export: 1\n¦path: a\n¦updated_at: ¦file: ¦metadata:\n  ¦- "
    '¦[¦]¦{¦}¦&a ¦*a¦!!¦? ¦"¦\\ud800¦\\0¦\\U7fffffff¦a = ¦"""¦|¦\r¦\ufeff¦x¦, '
)
def front_matter(text):
    fields, rest = frontmatter.split(text)
    assert text.endswith(rest)
    assert all(isinstance(key, str) for key in fields)
    assert 0 <= frontmatter.length(text) <= len(text)
    assert frontmatter.split(frontmatter.join({"title": text}, text)) == ({"title": text}, text)
    with suppress(InvalidParams, InvalidPath, TooLarge):
        parse_file(File("note.md", text)).path.encode()


@target(
    "---\n¦\n¦# ¦## Status\n¦## Decision\n¦Superseded by ¦status: ¦title: ¦name: ¦description: ¦- ¦* ¦= ¦a:: ¦#+title: "
    '¦:PROPERTIES:\n¦```¦===\n¦[[¦]]¦![¦](¦)¦<!--¦%%¦&#0;¦&#10;¦&#55296;¦**¦word. ¦語¦\x85¦"\\0"¦%00¦_¦.'
)
def titles(text):
    for path, file in (("a", None), ("a.org", "A b.org"), ("a.adoc", "a.adoc"), ("a", f"{text[:20]}.md")):
        title, summary = describe(text, path, file)
        assert 0 < len(title) <= TITLE_CHARS
        assert len(summary) <= SUMMARY_CHARS
        assert len(f"{title} {summary}".encode().splitlines()) == 1
        assert "\0" in text or "\0" not in title + summary


@target('{¦}¦[¦]¦"a"¦"a":¦"b":¦{"a":{¦"b":1¦}}¦:¦,¦1¦null¦//¦/*¦*/¦\n¦\r\n¦\r¦ ¦"¦\\¦\ufeff')
def json_with_comments(text):
    try:
        before = jsonc.loads(text)
        edited = jsonc.put(text, ["a", "b"], [1])
    except ValueError:
        return
    after = jsonc.loads(edited)
    assert after["a"]["b"] == [1]
    dropped = jsonc.loads(jsonc.drop(edited, ["a", "b"]))
    assert jsonc.get(dropped, ["a", "b"]) is None or text.count("b") > 1 or text.count("a") > 1  # a repeated key
    others = {
        json.dumps({key: value for key, value in each.items() if key != "a"}) for each in (before, after, dropped)
    }
    assert len(others) == 1


@target("a¦É¦İ¦ß¦\u0301¦\u212a¦.¦..¦/¦\\¦ ¦\t¦\u3000¦-¦.md¦con¦~¦:¦\u2028")
def paths(text):
    try:
        path = normalize_prefix(text)
    except (InvalidPath, TooLarge):
        return
    assert normalize_prefix(path) == path
    if path:
        for name in (path, export_name(path)):
            assert not {"", ".", ".."} & set(name.split("/"))


@target(
    "https://¦ssh://¦git@¦h.io¦github.com¦dev.azure.com¦.visualstudio.com¦/¦/a¦/b¦:¦@¦22¦.git¦/_git¦/scm¦/v3¦%2f¦%20¦%25"
    "¦[::1]¦?¦#¦ ¦É¦\u0301¦."
)
def remotes(text):
    try:
        key = repo_key(text)
    except InvalidParams:
        return
    assert repo_key(key) == key


@target(
    "password¦token¦API_KEY¦secret key¦=¦: ¦ is ¦\"¦'¦ ¦\n¦|¦|\n|---|\n|¦://u:¦@h¦/¦sk-¦ghp_¦\\_¦\x1b[0m"
    "¦Bearer ¦curl -u a:¦İ¦(¦)¦&¦;"
    "¦Zq8Xw3Kj7Vb2Nm9Qx4Tz¦hunter2¦-----BEGIN PRIVATE KEY-----¦-----END PRIVATE KEY-----"
)
def masker(text):
    masked, lines = redact.scan(text)
    assert (masked != text) == bool(lines)
    assert lines == sorted(set(lines))
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)
    position = 0
    for kept in masked.split(redact.MASK):  # all else is the original, in order
        position = text.index(kept, position) + len(kept)


_VALUES = {"0": 0, "7": 7, "-1": -1, "0.5": 0.5, "huge": 10**30, "true": True, "null": None}
_FRAME_PIECES = (
    "; ¦{ ¦[ ¦} ¦0 ¦7 ¦-1 ¦0.5 ¦huge ¦true ¦null ¦usage ¦usage { ¦choices ¦choices [ { ¦delta { ¦content ¦text "
    "¦message { ¦response { ¦output [ { ¦type ¦type message_start ¦type message_delta ¦type content_block_delta "
    "¦type response.completed ¦type web_search_call ¦action ¦finish_reason stop ¦tool_calls [ { ¦index ¦error "
    "¦prompt_tokens 7 ¦completion_tokens ¦input_tokens 7 ¦output_tokens ¦prompt_tokens_details { cached_tokens ¦cost "
    "¦service_tier ¦usageMetadata { ¦promptTokenCount ¦candidatesTokenCount ¦candidates [ { ¦parts [ { ¦finishReason "
)


def _frames(text):
    """Builds JSON objects from words, since random text is almost never JSON: { and [ open, } closes, ; ends one."""
    for words in text.split(";"):
        stack, key = [{}], None
        for word in words.split()[:100]:
            if word == "}":
                stack, key = stack[:-1] or stack, None
            elif isinstance(stack[-1], dict) and key is None:
                key = word
            else:
                value = {} if word == "{" else [] if word == "[" else _VALUES.get(word, word)
                if key is None:
                    stack[-1].append(value)
                else:
                    stack[-1][key], key = value, None
                stack += [value] if word in ("{", "[") else []
        yield stack[0]


@target(_FRAME_PIECES)
def stream_usage(text):
    counts = StreamUsage()
    with suppress(InvalidUsage):
        for frame in _frames(text):
            counts.feed(frame)
        assert counts.usage is None or (counts.usage.output_tokens or 0) >= 0


@target(_FRAME_PIECES + "¦data: ¦\n¦\r¦[DONE]")
def gateway_meter(text):
    stream = "".join(f"data: {json.dumps(frame)}\n\n" for frame in _frames(text)).encode() + text.encode()
    for format in FORMATS:
        outcomes = []
        for size in (len(stream), 61):
            progress = Progress(choices=1, is_thinking=False)
            meter = Meter(format, progress)
            passed = b"".join(meter.read_chunk(stream[at : at + size]) for at in range(0, len(stream), size))
            assert stream.startswith(passed)
            meter.read_rest()
            assert progress.estimated_output() >= 0
            outcomes.append((progress.exact_usage, progress.has_ended))
        assert outcomes[0] == outcomes[1]


@target("word¦Word¦kubernetes¦ERR_7¦1.2¦ ¦. ¦\n¦\n\n¦# ¦\n---\n¦```¦-¦=>¦é¦\u0301¦\u00ad¦İ¦ß¦ﷺ¦ال¦ה¦字¦ﾞ¦я¦🚀¦\0")
def search_text(text):
    query, index = text[-30:], ProjectIndex()
    index.put([Document(1, "a/b", text[:20], text[:50], text, 1, False, ())])
    assert all(0 <= hit.score <= 1 and 0 <= hit.relevance <= 1 for hit in rank([index], query, None))
    for passage in passages.cut(text[:20], text[:50], text, len):
        assert 0 <= passage.start <= passage.end <= len(text)
        if found := snippet(query, text, passage.start, passage.end, 100):
            assert len(found.text) <= 100 and found.offset < len(text)
