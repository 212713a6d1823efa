import pytest

from agent_queue.core.model.task import Conversation
from agent_queue.runner import presets


@pytest.mark.parametrize(
    ("name", "session", "told"),
    [
        ("claude", "abc", "claude --resume abc"),
        ("claude", "--help", "left no conversation"),
        ("codex", "abc", "codex -C . resume abc"),
        ("gemini", "abc", "only in the folder where it began"),
        ("opencode", "abc", "only in the folder where it began"),
        ("cursor", "abc", "only in the folder where it began"),
        ("copilot", "abc", "only in the sandbox's folder"),
        ("aider", None, "left no conversation"),
    ],
)
def test_a_person_is_told_how_to_resume_or_why_not(name, session, told, monkeypatch, tmp_path):
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path))
    program = presets.PRESETS[name].program
    held = session and Conversation(session, name, "slot-1", program=program)
    (answer,) = filter(None, presets.resumption(held))
    assert told in answer
