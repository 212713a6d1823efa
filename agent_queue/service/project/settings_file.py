"""The settings in force. Git may remove or swap the file, which is no decision of the user's."""

import re
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import QueueError
from agent_queue.git import checkout_facts
from agent_queue.git.discovery import Checkout
from agent_queue.system import files, settings
from agent_queue.system.locks import locked
from agent_queue.system.settings import FILE_NAME, Settings


class Accepted(Struct):
    """Holds the settings file as the user last left it."""

    text: str
    branch: str | None
    at: float


class SettingsFile:
    """Follows the user's edits to the settings file, but not a stash or a change of branch."""

    def __init__(self, main: Checkout, queue_folder: Path, notify: Notify) -> None:
        self.main = main
        self.path = main.top / FILE_NAME
        self.notify = notify
        self.note: str | None = None  # why the file is not being followed
        self._record = queue_folder / "settings.json"
        self._cached: tuple[object, Settings] | None = None

    def read(self) -> Settings:
        """Return the settings in force, reading the file again only if it has changed."""
        stamp = [_stamp(self.path), _stamp(self._record)]
        earlier = None
        if self._cached is not None:
            earlier_stamp, earlier = self._cached
            if earlier_stamp == stamp:
                return earlier

        try:
            current = self._in_force()
        except QueueError as error:
            if earlier is None:
                raise
            # A half-saved file must not end a long run.
            self._cached = (stamp, earlier)
            self.notify(f"{error.message} The earlier settings stay in force.")
            return earlier
        self._cached = (stamp, current)
        return current

    def accept(self) -> None:
        """Go by the file as it is now, whoever changed it.

        A missing file is written again, so that none of its settings is lost unseen.
        """
        accepted = files.read_record(self._record, Accepted)
        if accepted and not self.path.exists():
            files.write_text(self.path, accepted.text)

        text = self._text()
        if text is not None:
            settings.parse(text, self.path)  # A broken file raises here, and is not remembered.
            self._remember(text)

    def _in_force(self) -> Settings:
        """Parse the file, or else the last accepted text if it was git that changed the file."""
        text = self._text()
        accepted = files.read_record(self._record, Accepted)
        is_changed = accepted is None or text is None or _without_password(text) != accepted.text

        self.note = None
        if accepted and is_changed:
            why = self._change_by_git(text, accepted)
            if why:
                self.note = f"{FILE_NAME} {why}, so its earlier settings stay in force."
                self.notify(f"{self.note} To go by the checkout as it is: agent-queue init")
                return settings.parse(accepted.text, self.path)

        found = settings.parse(text or "", self.path)
        if text is not None and is_changed:
            with suppress(OSError):  # There may be no queue yet, or a sandbox may let us only read.
                self._remember(text)
        return found

    def _change_by_git(self, text: str | None, accepted: Accepted) -> str | None:
        """Return how git has changed the file, or None if the change is the user's decision."""
        if text is None:
            return "is missing"
        from agent_queue.git import stashes
        from agent_queue.git.command import Git

        git = Git(self.main.top)
        if not stashes.is_as_committed(git, FILE_NAME):
            return None

        branch = checkout_facts.branch_of(self.main)
        if branch != accepted.branch and not self._is_newer_on_target(branch, accepted):
            return "changed with the branch"
        if stashes.holds_edit(git, FILE_NAME, accepted.at):
            return "was stashed"
        return None

    def _is_newer_on_target(self, branch: str | None, accepted: Accepted) -> bool:
        """Return whether the branch is the target, and has changed the file since it was accepted.

        The accepted text may have been written on a branch that has long been merged.
        """
        from agent_queue.git.repository import Repository

        earlier = settings.parse(accepted.text, self.path)
        if branch is None:
            return False

        repository = Repository(self.main, earlier.network_timeout)
        target = earlier.target or repository.guess_target(repository.guess_remote())
        if branch != target:
            return False

        changed_at = repository.git(
            "log", "-1", "--no-show-signature", "--format=%ct", "--", FILE_NAME
        )
        return int(changed_at) > accepted.at

    def _text(self) -> str | None:
        """Return the text of the settings file, or None if it is missing."""
        if not self.path.exists():
            return None
        return files.read_text(self.path, settings.MAX_BYTES)

    def _remember(self, text: str) -> None:
        """Keep the text in the queue's folder as the one that the user last left."""
        branch = checkout_facts.branch_of(self.main)
        accepted = Accepted(_without_password(text), branch, time.time())
        with locked(self._record.with_suffix(".lock")):
            files.write_record(self._record, accepted, durable=True)


def _without_password(text: str) -> str:
    """Return the settings without a database's password, which is never copied.

    While the file is away, the password must come from the environment or ~/.pgpass.
    """
    text = re.sub(r"(postgres(?:ql)?://[^:/@\s]*):\S*@", r"\1@", text)
    return re.sub(r"(postgres(?:ql)?://\S*[?&]password=)[^&\s'\"]*", r"\1", text)


def _stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes when the file does, or None if it is missing."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None
