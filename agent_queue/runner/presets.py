"""The agent CLIs that `run` knows, in the order in which it looks for them."""

import os
import re
import shlex

from agent_queue.core.model.task import Conversation
from agent_queue.runner.clis import aider, claude, codex, copilot, cursor, gemini, opencode
from agent_queue.runner.clis.preset import Grant, Preset, State, simple_commands

__all__ = ["PLAIN", "PRESETS", "Grant", "Preset", "State", "resume_command", "simple_commands"]

PRESETS = {
    "claude": claude.PRESET,
    "codex": codex.PRESET,
    "gemini": gemini.PRESET,
    "opencode": opencode.PRESET,
    "cursor": cursor.PRESET,
    "copilot": copilot.PRESET,
    "aider": aider.PRESET,
}
# For a command of the user's own, of which we know nothing.
PLAIN = Preset("", lambda _: [], "log the agent in")


def resume_command(conversation: Conversation) -> str | None:
    """Return the command with which a person goes on with the conversation, if its CLI can."""
    if not re.fullmatch(r"\w[\w-]*", conversation.id):  # It comes from an agent's output.
        return None
    for preset in PRESETS.values():
        if preset.program != conversation.program:
            continue
        if arguments := preset.resume(conversation.id, os.environ):
            return shlex.join([preset.program, *arguments])
    return None
