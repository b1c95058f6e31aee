import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.pricing import Usage
from mimir.server.gateway.formats import FORMATS
from mimir.server.gateway.formats.anthropic import Messages
from mimir.server.gateway.formats.openai_chat import ChatCompletions
from mimir.server.gateway.meter import Meter
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.tokens import most_tokens
from tests.gateway.upstream import sse

EVENTS = [
    b": keep-alive\n\n",
    'data: {"choices": [{"delta": {"content": "é\u2028"}}], "usage": null}\n\n'.encode(),
    b'data:{"choices": [{"delta": {},\ndata: "finish_reason": "stop"}]}\n\n',
    b'data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}\n\n',
    b"data: [DONE]\n\n",
]


@pytest.mark.parametrize("times", [1, 5000])
def test_a_prompts_bound_counts_bytes_commas_and_what_normalization_adds(times):
    assert most_tokens(b'{"a,b"}' * times) == 8 * times
    assert most_tokens("é,\ufdfa".encode() * times) == (2 + 2 + 33) * times  # the ligature is spelled out in 33 bytes


def new_meter(format=None, choices=1, **options):
    return Meter(format or ChatCompletions(), Progress(choices=choices, is_thinking=False), **options)


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.sets(st.integers(1, 260)), st.booleans())
def test_a_stream_reads_the_same_wherever_it_is_split(newline, cuts, hides_usage):
    events = [event.replace(b"\n", newline) for event in EVENTS]
    stream, meter, edges = b"".join(events), new_meter(hides_usage=hides_usage), [0, *sorted(cuts), None]
    passed = b"".join(meter.read_chunk(stream[edges[at] : edges[at + 1]]) for at in range(len(edges) - 1))
    assert passed + meter.read_rest() == (stream.replace(events[3], b"") if hides_usage else stream)
    assert (meter.progress.exact_usage, meter.progress.has_ended) == (Usage(7, 3), True)


def test_a_stream_cut_anywhere_gives_the_whole_usage_or_none():
    stream = b"".join(EVENTS)
    for end in range(len(stream)):
        meter = new_meter()
        passed = meter.read_chunk(stream[:end]) + meter.read_rest()
        assert meter.progress.exact_usage == (Usage(7, 3) if b"3}}" in stream[:end] else None)
        assert passed.split() in [b"".join(EVENTS[:whole]).split() for whole in range(6)]


COUNTS = {"prompt_tokens": 5, "completion_tokens": 1}
TEXT = {"choices": [{"delta": {"content": "more"}}]}
BEGUN = {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}


def usage_of(*frames, **options):
    meter = new_meter(**options)
    meter.read_chunk(b"".join(map(sse, frames)))
    return meter.progress.exact_usage


def test_counts_that_leave_out_output_are_not_billed_on():
    assert usage_of({"choices": [], "usage": COUNTS}, TEXT) is None
    no_output = {"type": "message_delta", "usage": {"input_tokens": 5}}
    assert usage_of(BEGUN, no_output, {"type": "message_stop"}, format=Messages()) is None
    one_of_two = {"choices": [{"finish_reason": "stop"}], "usage": COUNTS}
    assert usage_of(one_of_two, {"error": {"message": "Overloaded"}}, choices=2) is None


def test_a_frame_that_writes_nothing_leaves_the_counts_standing():
    verdict = {"choices": [{"delta": {"role": "assistant", "content": ""}, "content_filter_results": {}}]}
    assert usage_of(TEXT, {"choices": [{"finish_reason": "stop"}], "usage": COUNTS}, verdict) == Usage(5, 1)


_FIELDS = """
    type choices delta message content text usage usageMetadata candidates parts output response item error index
    finish_reason tool_calls function input prompt_tokens output_tokens promptTokenCount server_tool_use
"""
_NAMES = st.sampled_from(_FIELDS.split())
_TYPES = st.sampled_from(["content_block_start", "message_start", "response.completed", "response.output_item.done"])
_VALUES = st.recursive(
    st.none() | st.integers(-1, 9) | _TYPES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner)
)


@given(st.sampled_from(FORMATS), st.dictionaries(_NAMES, _VALUES, max_size=4))
def test_a_frame_of_any_shape_is_passed_on(format, frame):
    event = sse(frame)
    assert new_meter(format).read_chunk(event) == event
