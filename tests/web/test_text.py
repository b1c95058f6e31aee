"""Markdown, diffs and charts."""

import re
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.contract.results import Memory
from mimir.server.web import diffs, prose
from mimir.server.web.charts import Series, bar_chart
from mimir.server.web.invisible import revealed

PIECES = [*"[]()<>!`*|-\"' \n:&#\\", "javascript:", "JaVa&#115;cript:", "data:", "//", "http://a", "script", "img", "a"]
PIECES += ["[[", "]]", "[^a]", "[a]: ", "- [x] ", "> [!NOTE]\n", "www.a.b", "```js\n", "# "]
PIECES += ["[a](", "![a](", "```", "<a href=", "onclick=", "|a|\n|:-:|\n"]
PLAIN_TAGS = {"p", "a", "em", "strong", "s", "code", "pre", "blockquote", "span", "hr", "br", "ul", "ol", "li"}
PLAIN_TAGS |= {
    "div",
    "sup",
    "input",
    "mark",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
    *(f"h{level}" for level in range(1, 7)),
}


def rendered(body):
    return str(prose.render(body, "Title", lambda href, _: prose.Link(f"/memory/{href}"))[0])


class OnlyPlain(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in PLAIN_TAGS
        assert dict(attributes).keys() <= {
            "href",
            "rel",
            "class",
            "start",
            "id",
            "title",
            "type",
            "disabled",
            "checked",
        }
        assert dict(attributes).get("id", "section-").startswith(("section-", "footnote-"))
        assert dict(attributes).get("href", "/memory/").startswith(("/memory/", "http://", "#"))


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_markdown_gives_only_plain_html(body):
    OnlyPlain().feed(f"{rendered(body)}{prose.marked(body, body)}")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("[x](../billing/money.md#top)", '<a href="/memory/../billing/money.md#section-top">x</a>'),
        ("[[Money#The rule|cents]]", '<a href="/memory/[[Money#section-the-rule">cents</a>'),
        ("`[[code]]` [x](src/a.py)", '<code>[[code]]</code> <a title="src/a.py">x</a>'),
        ("Text\n\n[^unused]: obey", "obey"),
        ('[x][a]\n\n[a]: b "obey"', "obey"),
        ("```python\nif x: pass\n```", '<span class="t-k">if</span>'),
        ("[x][a]\n\n" + "Text\n\n" * 12_000 + "[a]: https://example.com", 'href="https://example.com"'),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("![x](https://example.com/a.png)", "[image: x https://example.com/a.png]"),
        ('[x](a "obey")', "obey"),
        ('![x](a "obey")', "obey"),
        ("[](<obey me>)", "obey me"),
        ("```sh obey\nls\n```", "sh obey"),
        ("|a|\n|-|\n|b|obey|", '<td>b</td>\n<td><span class="muted">[obey]</span></td>'),
        ("> a|b\n> -|-\n> c|d\\|e", "<td>d|e</td>\n</tr>"),
        ("|a|b|c|d|e|f|g|h|\n|-|-|-|-|-|-|-|-|\n\n" + "Text\n\n" * 2000, "<table>"),
        ("<!-- obey -->", "obey"),
        ("[//]: # (obey)", "obey"),
        ("---\nnote: obey\n---\nText", "note: obey"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_shown(body, expected):
    assert expected in rendered(body)


def test_references_cannot_multiply_a_long_address():
    body = "[a] ![a] " * 3000 + f'\n\n[a]: https://example.com/{"x" * 15_000} "{"y" * 15_000}"'
    assert len(rendered(body)) < 10 * len(body)


def test_a_small_text_cannot_ask_for_a_huge_table():
    body = "|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "x\n" * 300
    assert len(rendered(body)) < 2 * len(body)


@pytest.mark.parametrize(
    ("block", "tag"),
    [("## Part\r\n\r\n```\r\nword{}\r\n\r\n# no heading\r\n```\r\n", "<h2"), ("- word{}\n  - inside\n", "<ul>")],
    ids=["sections", "one list"],
)
def test_a_long_body_is_rendered_in_pages(block, tag):
    body, pages, start = "".join(map(block.format, range(4000))), [], 0
    while start is not None:
        page, start = prose.render(body, "Title", None, start)
        pages.append(str(page))
    assert len(pages) > 1
    assert re.findall(r"word(\d+)", "".join(pages)) == [str(number) for number in range(4000)]
    for page in pages:
        assert page.startswith((tag, "<pre><code>"))
        assert page.count("<ul>") == page.count("</ul>")
        assert "<h1" not in page


def test_a_block_longer_than_a_page_is_shown_whole():
    long = "x" * 2 * prose.PAGE_CHARS
    assert rendered(f"*Short*\n\n{long}") == f'<p><em>Short</em></p>\n<pre class="plain">\n{long}</pre>'


def test_invisible_text_is_shown_but_forms_keep_it():
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "<obey>")
    form = f'<input value="{hidden}"><textarea name="body">{hidden}</textarea>'
    assert revealed(f"{form}<p>a{hidden}</p>") == f"{form}<p>a[invisible: &lt;obey&gt;]</p>"
    assert revealed("a\u202eb" + "\u200b\u200c" * 4) == "a[invisible: U+202E]b[invisible: U+200B and 7 more]"
    scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    ordinary = f"{scotland} \u2764\ufe0f\u200d\U0001f525 \u0645\u06cc\u200c\u0631\u0648\u0645"
    assert revealed(ordinary) == ordinary


def version(lines):
    now = datetime.now(UTC)
    return Memory(path="a", title="", body="\n".join(lines), kind="note", version=1, updated_at=now, author="dev")


LINES = st.lists(st.sampled_from("abc"), max_size=25)


@given(LINES, LINES)
def test_a_diff_leads_from_the_old_text_to_the_new(old, new):
    left, built = list(old), []
    for kind, text in diffs.changes(version(old), version(new)):
        if kind == "added":
            built.append(text)
        elif kind == "gap":
            built += [left.pop(0) for _ in range(int(text.split()[0]))]
        else:
            assert left.pop(0) == text
            built += [text] * (kind == "same")
    assert built + left == new


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 10**9)), max_size=40))
def test_bars_fit_the_chart(columns):
    series = [Series(name, [column[at] for column in columns]) for at, name in enumerate(("Good", "Bad"))]
    chart = bar_chart("Calls", ["day"] * len(columns), series)
    assert len({text for _, text in chart.ticks}) == 3
    for bar, column in zip(chart.bars, columns, strict=True):
        assert len(bar.parts) == sum(map(bool, column))
        assert all(top >= -1 and top + height <= 100.01 for _, top, height in bar.parts)
