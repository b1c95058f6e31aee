"""A model's reply in each provider's format: the whole body, and the events that stream it."""

import json

from tests.support.real_agents.steps import Say


def messages(step, call_id, model, usage):
    if isinstance(step, Say):
        start, stop = {"type": "text", "text": ""}, "end_turn"
        block, delta = start | {"text": step.text}, {"type": "text_delta", "text": step.text}
    else:
        start, stop = {"type": "tool_use", "id": call_id, "name": step.name, "input": {}}, "tool_use"
        block = start | {"input": step.arguments}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    counts = {"input_tokens": usage.input, "cache_read_input_tokens": usage.cache_read, "output_tokens": usage.output}
    head = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": model}
    return head | {"content": [block], "stop_reason": stop, "usage": counts}, [
        {"type": "message_start", "message": head | {"content": [], "usage": counts | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": usage.output}},
        {"type": "message_stop"},
    ]


def responses(step, call_id, model, usage):
    item = {"id": f"item_{call_id}", "status": "completed"}
    if isinstance(step, Say):
        part = {"type": "output_text", "text": step.text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
    else:
        item |= {"call_id": call_id, "name": step.name} | ({"namespace": step.namespace} if step.namespace else {})
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    head = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": model}
    whole = head | {"status": "completed", "output": [item], "usage": _openai_usage(usage, "input", "output")}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def chat(step, call_id, model, usage):
    if isinstance(step, Say):
        message, finish = {"role": "assistant", "content": step.text}, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    head = {"id": f"chatcmpl-{call_id}", "created": 1, "model": model}
    counts = {"usage": _openai_usage(usage, "prompt", "completion")}
    choice, chunk = {"index": 0, "finish_reason": finish}, head | {"object": "chat.completion.chunk"}
    whole = head | counts | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    return whole, [chunk | {"choices": [choice | {"delta": message}]}, chunk | counts | {"choices": []}]


def gemini(step, call_id, model, usage):
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        part = {"functionCall": {"id": call_id, "name": step.name, "args": step.arguments}}
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage.input + usage.cache_read,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": sum(usage),
        },
        "modelVersion": model,
        "responseId": call_id,
    }
    return whole, [whole]


def _openai_usage(usage, prompt, completion):
    return {
        f"{prompt}_tokens": usage.input + usage.cache_read,
        f"{prompt}_tokens_details": {"cached_tokens": usage.cache_read},
        f"{completion}_tokens": usage.output,
        f"{completion}_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": sum(usage),
    }


BY_PATH_END = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
