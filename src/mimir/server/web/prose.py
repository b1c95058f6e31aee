"""Untrusted text as HTML: GitHub's Markdown with no HTML, no images and only plain links; and search terms marked."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.anchors.index import anchors_plugin, slugify
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

from mimir.contract import frontmatter
from mimir.contract.links import href_of
from mimir.search import analysis
from mimir.server.web.highlighting import highlighted

PAGE_CHARS = 64_000  # more takes too long to parse
_MOST_CELLS = 20_000
_MOST_ADDRESS_CHARS = 4 * PAGE_CHARS  # a short reference can repeat a long address any number of times
_MOST_MARKED_WORDS = 16
_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_SCHEME = re.compile(r"[\w+.-]*:|//")
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\n]{1,500}+)(?:\|([^\[\]\n]{0,500}+))?\]\]")
# Footnotes and autolinks take quadratic time in a long run without a space.
_LONG_RUN = re.compile(r"(?<![^ \n])[^ \n]{1000}|\[\^[^ \n\]]{60}")
_HEADING = re.compile(r"^#{1,6} +(.{1,300})", re.MULTILINE)
_DEFINITION = re.compile(r"^\[[^\[\]\n^]{1,200}+\]:.+", re.MULTILINE)


class Link(NamedTuple):
    """The page that a link to a memory opens."""

    address: str
    is_broken: bool = False


# Takes an href as `contract.links` gives it, or "" for this memory; and a section, or "".
Linker = Callable[[str, str], Link]
Env = dict[str, Any]


def render(body: str, title: str, link_to: Linker, start: int = 0) -> tuple[Markup, int | None]:
    """A page of the body, and the `start` of the next."""
    matter, text = _split(body)
    rest = text[start:]
    page = rest[:PAGE_CHARS]
    parser = _parser(_cells(page) <= _MOST_CELLS, not _LONG_RUN.search(page))
    env: Env = {"link_to": link_to, "lines": page.split("\n"), "address_chars": 0, "is_whole": page == text}
    if page != text:  # a reference may be defined on another page
        parser.block.parse("\n\n".join(_DEFINITION.findall(text))[:PAGE_CHARS], parser, env, [])
    tokens, end = parser.parse(page, env), len(rest)
    if len(rest) > len(page):
        tokens, line = _without_last_block(tokens)
        end = sum(map(len, env["lines"][:line])) + line
    env["ids"] = {token.attrs.get("id") for token in tokens}
    html = as_written(matter) if matter and not start else Markup()
    if not start and tokens and tokens[0].type == "heading_open" and tokens[1].content == title:
        html += Markup('<span id="{}"></span>').format(tokens[0].attrs.get("id"))
        tokens = tokens[3:]
    html += Markup(parser.renderer.render(tokens, parser.options, env))
    if end == len(rest):
        return html, None
    # A block of half a page or more may never fit one.
    return (html, start + end) if end > PAGE_CHARS // 2 else (html + as_written(rest[end:]), None)


def start_of(body: str, section: str) -> int:
    """The `start` of a page that holds the section."""
    text = _split(body)[1]
    headings = _HEADING.finditer(text) if len(text) > PAGE_CHARS else ()
    return next((found.start() for found in headings if _section_id(found[1]) == _section_id(section)), 0)


def as_written(text: str) -> Markup:
    return Markup('<pre class="plain">\n{}</pre>').format(text)


def marked(text: str, query: str) -> Markup:
    words = [word for word in re.findall(r"\w{2,}", query.lower()) if word not in analysis.STOP_WORDS]
    if not (words := words[:_MOST_MARKED_WORDS]):
        return escape(text)
    roots = sorted({*words, *map(analysis.stem, words)} - {""}, key=len, reverse=True)
    pieces = re.split(f"(?<![a-z])((?:{'|'.join(map(re.escape, roots))})[a-z]*)", text, flags=re.IGNORECASE)
    return Markup().join(
        Markup("<mark>{}</mark>").format(piece) if at % 2 else piece for at, piece in enumerate(pieces)
    )


def _split(body: str) -> tuple[str, str]:
    """The front matter, and the rest with plain line ends."""
    text = frontmatter.split(body)[1]
    return body[: len(body) - len(text)], text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _cells(text: str) -> int:
    """The most cells that a text's tables can have. Short rows are filled out, so a small text can ask for millions."""
    blocks = (block.split("\n") for block in text.split("\n\n"))
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)


def _without_last_block(tokens: list[Token]) -> tuple[list[Token], int]:
    """Drops the block or list item that the page's end may have cut, and gives the line on which it starts."""
    for at, token in reversed(list(enumerate(tokens))):
        is_later_item = (token.type, token.level) == ("list_item_open", 1) and tokens[at - 1].level == 1
        if token.map and (is_later_item or not token.level):
            return tokens[:at] + tokens[-1:] * is_later_item, token.map[0]
    return [], 0


def _section_id(heading: str) -> str:
    """GitHub's slug, after a prefix that keeps a note from taking an id of the page's own."""
    return f"section-{slugify(heading.strip())}"


def _wiki_link(state: StateInline, silent: bool) -> bool:
    if state.linkLevel or not (found := _WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not (href_of(f"[[{found[1]}") or found[1].startswith("#")):
        return False
    if not silent:
        state.push("link_open", "a", 1).attrs = {"href": f"[[{found[1]}"}
        state.push("text", "", 0).content = found[2] or found[1]
        state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


def _anchor(address: str, env: Env) -> Markup:
    if _OUTSIDE.match(address):
        return Markup('<a href="{}" rel="noopener noreferrer nofollow">').format(address)
    file, _, section = address.partition("#")
    href, section = href_of(address), unquote(section)
    fragment = f"#{quote(_section_id(section))}" if section else ""
    if not href and (file not in ("", "[[") or not section):
        return Markup('<a title="{}">').format(unquote(address))  # a file of the repository
    if not href and (env["is_whole"] or _section_id(section) in env["ids"]):
        return Markup('<a href="{}">').format(fragment)
    link = env["link_to"](href, section)
    broken = Markup(' class="broken" title="No memory has this path"') if link.is_broken else ""
    return Markup('<a href="{}{}"{}>').format(link.address, fragment, broken)


def _aside(*texts: object) -> str:
    """Shows what Markdown would leave out: people must see all that agents read."""
    shown = " ".join(str(text) for text in texts if text)
    return shown and str(Markup('<span class="muted">[{}]</span>').format(shown))


def _link_open(_renderer: object, tokens: Sequence[Token], at: int, _options: object, env: Env) -> str:
    link, address = tokens[at], str(tokens[at].attrs["href"])
    env["address_chars"] += len(address)
    if env["address_chars"] > _MOST_ADDRESS_CHARS and "label" in link.meta:
        return "<a>"
    is_empty = tokens[at + 1].type == "link_close"
    hidden = "" if "label" in link.meta else _aside(is_empty and unquote(address), link.attrs.get("title"))
    return hidden + str(_anchor(address, env))


def _image(_renderer: object, tokens: Sequence[Token], at: int, _options: object, _env: object) -> str:
    """Names an image. Loading one would tell its host who is reading."""
    image = tokens[at]
    source = () if "label" in image.meta else (image.attrs["src"], image.attrs.get("title"))
    return _aside("image:", image.content, *source)


def _definition(_renderer: object, tokens: Sequence[Token], at: int, _options: object, env: Env) -> str:
    lines = env["lines"][slice(*tokens[at].map or [0])]
    return str(Markup('<p class="definition">{}</p>').format(" ".join(lines)))


def _footnote_mark(_renderer: object, tokens: Sequence[Token], at: int, _options: object, _env: object) -> str:
    return str(Markup('<sup><a href="#footnote-{0}">[{0}]</a></sup>').format(tokens[at].meta["label"]))


def _footnote_open(_renderer: object, tokens: Sequence[Token], at: int, _options: object, _env: object) -> str:
    return str(Markup('<div class="footnote" id="footnote-{0}"><sup>[{0}]</sup>').format(tokens[at].meta["label"]))


def _fence(_renderer: object, tokens: Sequence[Token], at: int, _options: object, _env: object) -> str:
    label = Markup('<span class="label">{}</span>').format(info) if (info := tokens[at].info.strip()) else ""
    return str(Markup("<pre>{}<code>{}</code></pre>").format(label, highlighted(tokens[at].content, info)))


def _row_close(_renderer: object, tokens: Sequence[Token], at: int, _options: object, env: Env) -> str:
    """Shows the cells that a row has beyond its header's, which Markdown drops."""
    opened = next(before for before in range(at, -1, -1) if tokens[before].type == "tr_open")
    line = env["lines"][(tokens[opened].map or [0])[0]].lstrip("> \t").removeprefix("|")
    surplus = "|".join(escapedSplit(line)[(at - opened) // 3 :]).strip("| \t")
    return f"<td>{_aside(surplus)}</td></tr>" if surplus and tokens[at - 1].tag == "td" else "</tr>"


def _cell_open(_renderer: object, tokens: Sequence[Token], at: int, _options: object, _env: object) -> str:
    """Gives alignment as a class, since the page's policy forbids a style attribute."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="align-{side}">' if side else f"<{tokens[at].tag}>"


class _Parser(MarkdownIt):
    def __init__(self, with_tables: bool, with_scanning: bool) -> None:
        on = dict.fromkeys(("tasklists", "alerts", "inline_definitions", "store_labels"), True)
        super().__init__("commonmark", {"html": False, **on})
        self.enable(["strikethrough", *["table"] * with_tables])
        self.use(anchors_plugin, max_level=6, slug_func=_section_id)
        if with_scanning:
            # Footnotes stay where they were written. Moving them to the end drops those that nothing refers to.
            self.use(gfm_autolink_plugin).use(footnote_plugin, inline=False, move_to_end=False)
        self.inline.ruler.after("link", "wiki_link", _wiki_link)
        for name, rule in (
            ("link_open", _link_open),
            ("image", _image),
            ("definition", _definition),
            ("footnote_ref", _footnote_mark),
            ("footnote_reference_open", _footnote_open),
            ("footnote_reference_close", lambda *_: "</div>"),
            ("fence", _fence),
            ("tr_close", _row_close),
            ("th_open", _cell_open),
            ("td_open", _cell_open),
        ):
            self.add_render_rule(name, rule)

    def validateLink(self, url: str) -> bool:
        return bool(_OUTSIDE.match(url) or not _SCHEME.match(url))


_parser = cache(_Parser)
