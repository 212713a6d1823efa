"""One scripted turn, as the stream of events that each model API would send. A turn is a text or [tool, arguments]."""

import json

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


def messages(turn, number, request):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn}
    if not isinstance(turn, str):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn[1])}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
    }
    stop = {"stop_reason": "end_turn" if isinstance(turn, str) else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(turn, number, _):
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": turn}],
    }
    if not isinstance(turn, str):
        item = {
            "type": "function_call",
            "call_id": f"call_{number}",
            "name": turn[0],
            "arguments": json.dumps(turn[1]),
        }
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def chat_completions(turn, number, request):
    message, reason = {"role": "assistant", "content": turn}, "stop"
    if not isinstance(turn, str):
        function = {"name": turn[0], "arguments": json.dumps(turn[1])}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    common = {
        "id": f"chat_{number}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": request["model"],
    }
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return common | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return [
        common | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        common | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


def generate_content(turn, *_):
    part = (
        {"text": turn}
        if isinstance(turn, str)
        else {"functionCall": {"name": turn[0], "args": turn[1]}}
    )
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


BY_PATH = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat_completions,
    "GenerateContent": generate_content,
}
