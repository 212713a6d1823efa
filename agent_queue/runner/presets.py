"""The agent CLIs that `run` knows, in the order in which it looks for them."""

import os
import re
import shlex
from typing import NamedTuple

from agent_queue.core.model.task import Conversation
from agent_queue.runner.clis import aider, claude, codex, copilot, cursor, gemini, opencode
from agent_queue.runner.clis.preset import Grant, Preset, State, simple_commands

__all__ = [
    "PLAIN",
    "PRESETS",
    "Grant",
    "Preset",
    "Resumption",
    "State",
    "resumption",
    "simple_commands",
]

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


class Resumption(NamedTuple):
    """This is how a person goes on with an agent's conversation, or else why they cannot."""

    command: str | None = None
    why_not: str | None = None


def resumption(conversation: Conversation | None) -> Resumption:
    """Return how to go on with the conversation in another folder than it began in."""
    by_program = {preset.program: preset for preset in PRESETS.values()}
    preset = by_program.get(conversation.program) if conversation else None
    # The id comes from an agent's output.
    if not (conversation and preset and re.fullmatch(r"\w[\w-]*", conversation.id)):
        return Resumption(why_not="it left no conversation that can be resumed on this machine")

    if not preset.resumes_elsewhere:
        why = f"{preset.program} resumes a conversation only in the folder where it began"
        return Resumption(why_not=why)
    if arguments := preset.resume(conversation.id, os.environ):
        return Resumption(shlex.join([preset.program, *arguments]))
    why = f"{preset.program} has this conversation only in the sandbox's folder, if at all"
    return Resumption(why_not=why)
