"""The settings in force. Git may take the file away or swap it, which is no decision of the user's."""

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
    """The file as the user last left it."""

    text: str
    branch: str | None
    at: float


class SettingsFile:
    def __init__(self, main: Checkout, queue_folder: Path, notify: Notify) -> None:
        self.main = main
        self.path = main.top / FILE_NAME
        self.notify = notify
        self.note: str | None = None  # why the file is not being followed
        self._record = queue_folder / "settings.json"
        self._cached: tuple[object, Settings] | None = None

    def read(self) -> Settings:
        """The file is read again when it has changed."""
        stamp = [_stamp(self.path), _stamp(self._record)]
        if self._cached is None or self._cached[0] != stamp:
            try:
                self._cached = (stamp, self._in_force())
            except QueueError as error:
                if self._cached is None:
                    raise
                # A half-saved file must not end what has been running all night.
                self._cached = (stamp, self._cached[1])
                self.notify(f"{error.message} The earlier settings stay in force.")
        return self._cached[1]

    def accept(self) -> None:
        """Go by the file as it is. A missing one is written again, so that none of its terms is lost unseen."""
        accepted = files.read_record(self._record, Accepted)
        if accepted and not self.path.exists():
            files.write_text(self.path, accepted.text)
        if (text := self._text()) is not None:
            settings.parse(text, self.path)
            self._remember(text)

    def _in_force(self) -> Settings:
        text, accepted = self._text(), files.read_record(self._record, Accepted)
        self.note = None
        is_changed = accepted is None or text is None or _without_password(text) != accepted.text
        if accepted and is_changed and (why := self._change_by_git(text, accepted)):
            self.note = f"{FILE_NAME} {why}, so its earlier settings stay in force."
            self.notify(f"{self.note} To go by the checkout as it is: agent-queue init")
            return settings.parse(accepted.text, self.path)
        found = settings.parse(text or "", self.path)
        if text is not None and is_changed:
            with suppress(OSError):  # there may be no queue yet, or a sandbox may let us only read
                self._remember(text)
        return found

    def _change_by_git(self, text: str | None, accepted: Accepted) -> str | None:
        if text is None:
            return "is missing"
        from agent_queue.git import stashes
        from agent_queue.git.command import Git

        git = Git(self.main.top)
        if not stashes.is_as_committed(git, FILE_NAME):
            return None
        branch = checkout_facts.branch_of(self.main)
        if branch != accepted.branch and not self._is_news_on_target(branch, accepted):
            return "changed with the branch"
        return "was stashed" if stashes.holds_edit(git, FILE_NAME, accepted.at) else None

    def _is_news_on_target(self, branch: str | None, accepted: Accepted) -> bool:
        """The accepted text may have been written on a branch that has long been merged."""
        from agent_queue.git.repository import Repository

        terms = settings.parse(accepted.text, self.path)
        repository = Repository(self.main, terms.network_timeout)
        if branch is None or branch != (
            terms.target or repository.guess_target(repository.guess_remote())
        ):
            return False
        changed_at = repository.git(
            "log", "-1", "--no-show-signature", "--format=%ct", "--", FILE_NAME
        )
        return int(changed_at) > accepted.at

    def _text(self) -> str | None:
        return files.read_text(self.path, settings.MAX_BYTES) if self.path.exists() else None

    def _remember(self, text: str) -> None:
        accepted = Accepted(
            _without_password(text), checkout_facts.branch_of(self.main), time.time()
        )
        with locked(self._record.with_suffix(".lock")):
            files.write_record(self._record, accepted, durable=True)


def _without_password(text: str) -> str:
    """A database's password is never copied. Without its file, it must come from the environment or ~/.pgpass."""
    text = re.sub(r"(postgres(?:ql)?://[^:/@\s]*):\S*@", r"\1@", text)
    return re.sub(r"(postgres(?:ql)?://\S*[?&]password=)[^&\s'\"]*", r"\1", text)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None
