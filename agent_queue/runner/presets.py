"""The agent CLIs that `run` knows, in the order in which it looks for them."""

from agent_queue.runner.clis import aider, claude, codex, copilot, cursor, gemini, opencode
from agent_queue.runner.clis.preset import Grant, Preset, State, simple_commands

__all__ = ["PLAIN", "PRESETS", "Grant", "Preset", "State", "simple_commands"]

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
