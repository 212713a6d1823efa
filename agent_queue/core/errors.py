"""The error that every front end reports, and the common cases of it."""

import errno
from collections.abc import Callable

DOCTOR = "agent-queue doctor"
CLAIM_AGAIN = "agent-queue claim --agent NAME --worktree"
SANDBOX_REMEDY = "let the sandbox write there, or use the MCP server: agent-queue setup --help"


def readable(text: str) -> str:
    """Replace what UTF-8 cannot encode. A file name may hold that, but what we store must not."""
    return text.encode(errors="replace").decode()


class QueueError(Exception):
    """A failure that the user can act on: a stable code, one clear line, and the next command."""

    def __init__(self, code: str, message: str, hint: str = DOCTOR) -> None:
        super().__init__(message)
        self.code = code
        self.message = readable(message)
        self.hint = readable(hint)

    def redacted(self, redact: Callable[[str], str]) -> "QueueError":
        """Return a copy of the error whose message has been through `redact`."""
        return QueueError(self.code, redact(self.message), self.hint)

    def as_json(self) -> dict[str, str]:
        return {"error": self.code, "message": self.message, "hint": self.hint}


def usage(message: str, hint: str = "agent-queue --help") -> QueueError:
    """Return the error for a command that was called wrongly."""
    return QueueError("usage", message, hint)


def claim_lost(task_id: int, why: str) -> QueueError:
    """Return the error for an agent that acts on a task which it no longer owns."""
    return QueueError("claim_lost", f"Task {task_id} is no longer yours: {why}.", CLAIM_AGAIN)


def newer_format(where: str, version: int, known: int) -> QueueError:
    """Return the error for a queue that a later version of agent-queue has stored."""
    message = (
        f"{where} has format {version}, and this agent-queue reads up to {known}. "
        "It was left as it is."
    )
    return QueueError("newer_format", message, "upgrade agent-queue")


def explained(error: Exception) -> QueueError:
    """Return any exception as a `QueueError`, which is the form that every front end reports."""
    if isinstance(error, QueueError):
        return error
    if isinstance(error, UnicodeError):
        return QueueError("not_utf8", "The text given is not UTF-8.", "pass UTF-8 text")
    if not isinstance(error, OSError):
        return QueueError(
            "internal", f"{type(error).__name__}: {error}", "AGENT_QUEUE_DEBUG=1 shows where"
        )
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return QueueError(
            "disk_full",
            f"The disk is full{where}. The queue is as it was.",
            "free some space, and retry",
        )
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return QueueError("read_only", f"{error.strerror}{where}.", SANDBOX_REMEDY)
    return QueueError("system", f"{error.strerror or error}{where}.")
