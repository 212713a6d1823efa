import json
import re
from datetime import UTC, datetime

import pytest

from agent_queue.runner import reset_times
from agent_queue.runner.presets import PRESETS, Grant

NOW = datetime(2026, 12, 31, 12, tzinfo=UTC).timestamp()


def read(name, *lines):
    transcript = PRESETS[name].transcript(len)
    for line in lines:
        transcript.read_stdout(
            (line if isinstance(line, str) else json.dumps(line)).encode() + b"\n"
        )
    return transcript


def claude_fails(text):
    said = {
        "type": "assistant",
        "message": {"model": "<synthetic>", "content": [{"type": "text", "text": text}]},
    }
    return (
        "claude",
        said,
        {"type": "result", "subtype": "success", "is_error": True, "result": text},
    )


def codex_fails(text):
    return "codex", {"type": "turn.failed", "error": {"message": text}}


def gemini_fails(text):
    return "gemini", {"type": "result", "status": "error", "error": {"message": text}}


def opencode_says(**data):
    return "opencode", {"type": "error", "error": {"data": data}}


def opencode_fails(status):
    return opencode_says(message="No.", statusCode=status)


CLAUDES_PASSING_FAULTS = [
    "API Error: Server error mid-response. The response above may be incomplete.",
    "API Error: The response stopped arriving. The response above may be incomplete.",
    "API Error: Your computer went to sleep mid-response. The response above may be incomplete.",
    "API Error: No internet route (EHOSTUNREACH)",
    "API Error: The proxy refused the tunnel",
    "API Error: The socket connection was closed unexpectedly.",
    "API Error: The response stream was malformed and no response was produced. Try again.",
    "OAuth access token could not be refreshed: another Claude Code process is holding the lock",
    "Failed to refresh OAuth token: another Claude Code process is refreshing it or exited "
    "mid-refresh. If it persists close other Claude Code processes or sign in again",
]


@pytest.mark.parametrize(
    ("kind", "output"),
    [
        ("outage", claude_fails("API Error: 529 Overloaded")),
        ("outage", claude_fails("API Error: Unable to connect to API (ECONNREFUSED)")),
        ("limit", claude_fails("API Error: 400 You have reached your specified API usage limits.")),
        (None, claude_fails("Prompt is too long: 200500 tokens, 500 tokens over")),
        *[("outage", claude_fails(text)) for text in CLAUDES_PASSING_FAULTS],
        (None, claude_fails("API Error: 400 tool_use ids were found without tool_result blocks")),
        (None, claude_fails("API Error: Claude's response exceeded the output token maximum.")),
        (None, claude_fails("API Error: This request appears to violate our Usage Policy.")),
        ("login", claude_fails("Failed to authenticate: OAuth session expired")),
        ("outage", gemini_fails("[API Error: terminated]")),
        ("outage", gemini_fails("[API Error: Premature close]")),
        ("outage", gemini_fails("Model stream ended without a finish reason.")),
        ("login", gemini_fails("[API Error: invalid_grant]")),
        ("outage", opencode_says(message="No reply.", isRetryable=True)),
        ("login", opencode_says(message="Token refresh failed: 400")),
        ("outage", ("copilot", {"type": "session.error", "data": {"message": "HTTP/2 GOAWAY"}})),
        ("outage", ("aider", "litellm.APIError: APIError: OpenrouterException - peer closed")),
        ("outage", ("cursor", "RetriableError: Connection stalled")),
        (None, ("cursor", "NonRetriableError: Provider Error")),
        ("outage", codex_fails("Selected model is at capacity.")),
        ("outage", codex_fails("exceeded retry limit, last status: 503")),
        ("limit", codex_fails("Your workspace is out of credits.")),
        ("login", codex_fails("Your access token could not be refreshed.")),
        (
            "limit",
            (
                "gemini",
                {
                    "type": "result",
                    "status": "error",
                    "error": {"message": "exhausted your daily quota"},
                },
            ),
        ),
        (
            "login",
            (
                "gemini",
                "you must specify the GEMINI_API_KEY environment variable.",
                "Update your environment",
            ),
        ),
        ("login", opencode_fails(401)),
        ("limit", opencode_fails(429)),
        ("outage", opencode_fails(502)),
        (
            "limit",
            ("copilot", {"type": "session.error", "data": {"message": "No.", "statusCode": 402}}),
        ),
        ("login", ("copilot", "Error: No authentication information found.", *["advice"] * 6)),
        (
            "login",
            (
                "aider",
                "litellm.AuthenticationError: Incorrect API key",
                "advice",
                "more",
                "and more",
            ),
        ),
        ("limit", ("aider", "litellm.RateLimitError: You exceeded your current quota")),
        ("login", ("cursor", "Error: Authentication required.")),
    ],
)
def test_a_failure_is_of_one_kind_and_is_not_work(kind, output):
    preset, transcript = PRESETS[output[0]], read(*output)
    found = {
        "limit": re.search(preset.limit_text, transcript.complaint, re.IGNORECASE),
        "login": re.search(preset.login_text, transcript.complaint, re.IGNORECASE),
        "outage": transcript.is_outage,
    }
    assert [each for each in found if found[each]] == ([kind] if kind else [])
    assert not transcript.has_worked


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        (
            "claude",
            {
                "type": "assistant",
                "message": {"content": [{"type": "tool_use", "id": "a", "name": "B", "input": {}}]},
            },
            {"type": "user", "message": {"content": [{"tool_use_id": "a"}]}},
        ),
        (
            "codex",
            {"type": "item.started", "item": {"id": "a", "type": "command_execution"}},
            {"type": "item.completed", "item": {"id": "a", "type": "command_execution"}},
        ),
        (
            "gemini",
            {"type": "tool_use", "tool_name": "b", "tool_id": "a"},
            {"type": "tool_result", "tool_id": "a"},
        ),
        (
            "copilot",
            {
                "type": "tool.execution_start",
                "data": {"toolCallId": "a", "toolName": "b", "arguments": "a patch"},
            },
            {"type": "tool.execution_complete", "data": {"toolCallId": "a"}},
        ),
        (
            "cursor",
            {
                "type": "tool_call",
                "subtype": "started",
                "call_id": "a",
                "tool_call": {"shellToolCall": {}},
            },
            {"type": "tool_call", "subtype": "completed", "call_id": "a"},
        ),
    ],
)
def test_a_tool_runs_until_its_result(name, start, end):
    assert read(name, start).is_in_tool and not read(name, start, end).is_in_tool


def test_codex_tells_that_its_requirements_forbid_full_access():
    said = 'Error: requirements do not allow `sandbox_mode = "danger-full-access"`'
    answer = {"type": "item.completed", "item": {"type": "agent_message", "text": said}}
    assert read("codex", said).was_refused_its_mode
    assert not read("codex", answer).was_refused_its_mode


def test_geminis_message_is_what_it_said_after_its_last_tool():
    said = [
        {"type": "message", "role": "assistant", "content": text}
        for text in ("Looking.", "All ", "done.")
    ]
    assert (
        read("gemini", said[0], {"type": "tool_use", "tool_name": "write_file"}, *said[1:]).message
        == "All done."
    )


def test_aider_recovers_from_a_retry_and_adds_up_its_replies():
    counts = "Tokens: 2.5k sent, 10 received. Cost: $0.01 message, ${} session."
    transcript = read(
        "aider", "litellm.APIError: 500", "First.", counts.format(0.01), "DONE", counts.format(0.02)
    )
    assert (transcript.error, transcript.message, transcript.tokens, transcript.cost) == (
        None,
        "DONE",
        5020,
        0.02,
    )


def test_cursor_only_asks_unless_it_may_edit(tmp_path):
    arguments = PRESETS["cursor"].arguments
    reader, editor = (
        " ".join(arguments(Grant(edit, [], tmp_path, confined=True))) for edit in (False, True)
    )
    assert "--mode ask" in reader and "--force" not in reader and "--force" in editor


def test_copilot_is_never_allowed_a_command_that_runs_any_other(tmp_path):
    arguments = PRESETS["copilot"].arguments(
        Grant(True, ["CI=1 make test", "tq -q build make"], tmp_path)
    )
    assert "--allow-tool=shell(make:*)" in arguments and "--allow-tool=shell(tq:*)" not in arguments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("retry in 1m30s", datetime(2026, 12, 31, 12, 1, 30, tzinfo=UTC)),
        ("try again at Jan 3rd, 2027 4:19 PM.", datetime(2027, 1, 3, 16, 19, 59)),
        ("resets Jan 3, 4pm (Europe/Paris)", datetime(2027, 1, 3, 15, 0, 59, tzinfo=UTC)),
        ("resets Jan 3 (UTC)", datetime(2027, 1, 3, 0, 0, 59, tzinfo=UTC)),
        ("resets 11am (UTC)", datetime(2027, 1, 1, 11, 0, 59, tzinfo=UTC)),
        (
            "You will regain access on 2027-02-01 at 00:00 UTC.",
            datetime(2027, 2, 1, 0, 0, 59, tzinfo=UTC),
        ),
        ("resets Feb 30, 4pm", None),
        ("try again later", None),
    ],
)
def test_reset_times(text, expected):
    assert reset_times.read(text, NOW) == (expected and expected.timestamp())
