import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.search.previews import Preview, Previews, beyond_title
from mimir.search.snippets import snippet

FILLER = "Nothing much happened that week. " * 30
BODY = (
    f"Notes on billing. {FILLER}Webhooks are retried five times with ERR_7042 and x => y. {FILLER}连接池很小。{FILLER}"
)
ABOUT = "The largest size in bytes that a field may have. " + "A longer request is refused with an error. " * 8
SETTINGS = {
    "reStructuredText": ".. py:data:: {name}\n\n    {about}\n\n    Default: ``{default}``\n\n",
    "Markdown": "### {name}\n\n{about}\n\n```sh\n# an example\n```\n\nDefault: `{default}`\n\n",
    "underlined code": "``{name}``\n~~~~~~~~~~~~~~~~~~\n\n{about}\n\nDefault: {default}\n\n",
    "underlined": "{name}\n--------------\n\n{about}\n\nDefault: {default}\n\n",
}


@pytest.mark.parametrize(
    ("query", "opening"),
    [
        ("retrying a webhook", "Webhooks are retried"),
        ("webhooks that week", "Webhooks are retried"),
        ("err_7042", "Webhooks are retried"),
        ("=>", "Webhooks are retried"),
        ("连接池的大小", "连接池"),
    ],
)
def test_it_begins_with_the_sentence_that_matches(query, opening):
    found = snippet(query, BODY)
    assert found.text.startswith(opening)
    assert BODY[found.offset :].startswith(opening)


@pytest.mark.parametrize("layout", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("asked", [0, 1, 2])
def test_a_setting_shows_its_own_default_under_its_own_heading(layout, asked):
    names, defaults = ["MAX_BODY_SIZE", "MAX_FIELD_SIZE", "MAX_PARTS"], ["111", "222", "333"]
    body = "Some limits, such as MAX_FIELD_SIZE, can be set for one request.\n\n" + "".join(
        layout.format(name=name, about=ABOUT, default=default) for name, default in zip(names, defaults, strict=True)
    )
    found = snippet(f"default value of {names[asked]}", body)
    assert found.heading == names[asked]
    assert [default for default in defaults if default in found.text] == [defaults[asked]]
    assert body[found.offset :].startswith("The largest size")


@pytest.mark.parametrize("layout", SETTINGS.values(), ids=SETTINGS)
def test_a_setting_s_own_entry_wins_over_sentences_that_mention_it_or_its_default(layout):
    entry = layout.format(name="MAX_PARTS", about=f"Each request defaults to this limit. {ABOUT}", default="333")
    body = f"{entry}{FILLER}\n\n# Changes\n\nAdded MAX_PARTS, and the default provider was removed."
    found = snippet("default of MAX_PARTS", body, body.index("# Changes"), len(body))
    assert found.heading == "MAX_PARTS"
    assert "333" in found.text


def test_a_comment_in_code_is_no_heading():
    assert snippet("walrus", "## Setup\n\n```sh\n# install\nmake\n```\n\nFeed the walrus.").heading == "Setup"


def test_a_match_by_meaning_shows_its_passage_and_no_match_shows_nothing():
    start = BODY.index("Webhooks")
    assert snippet("callbacks", BODY, start, start + 300).text.startswith("Webhooks are retried")
    assert snippet("callbacks", BODY) is None


def test_what_was_asked_for_is_shown_from_outside_the_passage():
    assert "ERR_7042" in snippet("ERR_7042 that week", BODY, 0, 300).text


def test_letters_that_grow_in_lower_case_do_not_shift_it():
    assert "needle" in snippet("needle", "İ " * 900 + "needle" + " x" * 900).text


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(["a", "word", "=>", "x y"]) | st.text(max_size=9),
    st.lists(
        st.sampled_from(["word", " ", "\n", "\n\n", ". ", "# ", "---", "```"]) | st.text(max_size=9), max_size=150
    ),
    st.integers(0, 300),
    st.integers(0, 300),
)
def test_it_is_always_a_short_piece_of_the_body_at_its_offset(query, pieces, start, length):
    body = "".join(pieces)
    if found := snippet(query, body, min(start, len(body)), min(start + length, len(body)), 100):
        assert len(found.text) <= 100
        assert " ".join(body[found.offset :].split()).startswith(found.text.split("…")[0].strip())


@pytest.mark.parametrize(
    ("title", "summary", "rest"),
    [
        ("The port is 8443.", "The port is 8443.", ""),
        ("The port is 8443", "The port is 8443.", ""),
        ("The port is 8443.", "The port is 8443. Ask Ann.", "Ask Ann."),
        ("The port of the…", "The port of the proxy is 8443.", "…proxy is 8443."),
        ("Port", "Ports are given out by Ann.", "Ports are given out by Ann."),
        ("Redis", "Redis holds the sessions.", "Redis holds the sessions."),
    ],
)
def test_a_summary_does_not_repeat_its_title(title, summary, rest):
    assert beyond_title(title, summary) == rest


def test_the_best_results_get_the_text_and_none_comes_twice():
    previews = Previews("webhooks", 1000)
    shown = [previews.next("Billing", "Notes.", BODY.replace("five", str(n // 2)), (0, 0)) for n in range(1, 20)]
    texts = [preview.snippet.text for preview in shown if preview.snippet]
    assert len(set(texts)) == len(texts) > 2
    assert sum(map(len, texts)) <= 1000
    assert shown[-1] == Preview()
