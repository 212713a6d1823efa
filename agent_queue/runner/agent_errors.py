"""Why an agent's CLI did not come to a proper end."""

import re
from collections.abc import Callable

from agent_queue.core.model.status import Failure
from agent_queue.core.runs.outcomes import (
    LOGGED_OUT,
    AttemptResult,
    Failed,
    Limited,
    LoggedOut,
    Stopped,
    Unavailable,
)
from agent_queue.core.text import format_duration, one_line
from agent_queue.runner import complaints
from agent_queue.runner.agent import Agent
from agent_queue.runner.presets import PLAIN
from agent_queue.system.processes import Ending


def of(agent: Agent, ending: Ending, has_edited: Callable[[], bool]) -> AttemptResult | None:
    """Return what went wrong with an agent's run, or None if it ended properly."""
    transcript = agent.transcript
    settings = agent.project.settings
    if ending.stopped:
        return Stopped()
    if agent.silence.was_too_long:
        reason = f"the agent was silent for {format_duration(settings.idle_timeout)}"
        return Unavailable(reason, transcript.recent)
    if not (ending.code or ending.timed_out or transcript.error):
        return None
    if transcript.is_over_budget:
        return Stopped("the run's budget is spent")
    if outcome := account_trouble(agent, has_edited):
        return outcome

    if ending.timed_out:
        reason = f"the agent timed out after {format_duration(settings.agent_timeout)}"
        failure = Failure("timed_out", transcript.recent)
    else:
        said = one_line(transcript.error or transcript.last_line)
        reason = f"the agent failed with exit code {ending.code}: {said}".rstrip(": ")
        failure = Failure("agent_failed", transcript.recent)

    # Patterns lag behind the CLIs' words, so any failure before the first answer is an outage.
    is_idle = agent.profile.preset is not PLAIN and not transcript.has_worked and not has_edited()
    if is_idle or transcript.is_outage:
        return Unavailable(reason, transcript.recent)
    return Failed(failure, reason)


def account_trouble(agent: Agent, has_edited: Callable[[], bool]) -> AttemptResult | None:
    """Return the usage limit or the lost login that the agent's CLI complains of, if any."""
    transcript = agent.transcript
    said = one_line(transcript.complaint)
    is_guess = not (transcript.error or transcript.resets_at)
    if transcript.resets_at or agent.profile.is_limited(transcript.complaint):
        return Limited(f"usage limit: {said}", transcript.limit_ends(), is_guess)
    if _lost_race_to_renew(agent):
        return Unavailable("another process renewed the agent's login first", transcript.recent)
    # An agent that has edited files was logged in.
    if agent.profile.is_logged_out(transcript.complaint) and not (is_guess and has_edited()):
        return LoggedOut(f"{LOGGED_OUT}: {said}")
    return None


def _lost_race_to_renew(agent: Agent) -> bool:
    """Return whether a renewal was refused although the login is probably still good.

    A refresh token is good once, and Codex takes no lock while it uses one. A login in a keyring
    cannot be watched, so an agent that had been working leaves the verdict to the next start.
    """
    if not re.search(complaints.RENEWAL_REFUSED, agent.transcript.error or "", re.IGNORECASE):
        return False
    return agent.transcript.has_worked or agent.has_newer_login()
