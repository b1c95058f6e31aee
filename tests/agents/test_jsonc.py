import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.agents.setup import jsonc
from mimir.contract.instructions import with_block, without_block

quick = settings(derandomize=True, deadline=None, max_examples=150)
words = st.text('ab"\\/*, é{', max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
gaps = st.sampled_from(["", " ", "\n\t", "\r\n  ", " // note, }\n", "/* note ] */"])


@st.composite
def documents(draw):
    """An object, and a spelling of it with comments and perhaps a trailing comma."""
    value = draw(st.dictionaries(words, values, max_size=3))
    members = [f"{draw(gaps)}{json.dumps(k)}:{draw(gaps)}{json.dumps(v)}{draw(gaps)}" for k, v in value.items()]
    trailing = "," if members and draw(st.booleans()) else ""
    return value, f"{draw(gaps)}{{{','.join(members)}{trailing}{draw(gaps)}}}{draw(gaps)}"


@quick
@given(documents(), values)
def test_put_and_drop_change_one_value_and_keep_every_comment(document, added):
    value, text = document
    assert jsonc.loads(text) == value
    edited = jsonc.put(text, ["servers", "mimir"], added)
    assert jsonc.loads(edited) == {**value, "servers": {"mimir": added}}
    assert jsonc.put(edited, ["servers", "mimir"], added) == edited
    undone = jsonc.drop(edited, ["servers", "mimir"])
    assert jsonc.loads(undone) == value
    assert text.count("note") == edited.count("note") == undone.count("note")


@quick
@given(documents())
def test_any_member_can_be_dropped(document):
    value, text = document
    for key in value:
        assert jsonc.loads(jsonc.drop(text, [key])) == {name: value[name] for name in value if name != key}


@pytest.mark.parametrize("text", ["", "{", '{"a" 1}', '{"a": 1 "b": 2}', "{1: 2}", "{} {}", "[,]", '{"a', "[" * 5000])
def test_broken_text_is_refused(text):
    with pytest.raises(ValueError, match="JSON"):
        jsonc.loads(text)


@quick
@given(st.text("a #\n", max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_the_instruction_block_comes_out_without_a_trace(text, newline):
    text = text.replace("\n", newline)
    once = with_block(text, "old\n")
    assert with_block(once, "new\n") == with_block(text, "new\n")
    assert without_block(once) == text
