import errno
import os

import portalocker
import pytest

from agent_queue.core.errors import QueueError
from agent_queue.system import locks


def share(path):
    with locks.shared(path):
        pass


@pytest.mark.parametrize(
    "use", [locks.waited_for, locks.try_lock, locks.is_locked, locks.await_release, share]
)
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, use):
    def refuse(descriptor, flags):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(portalocker.portalocker, "LOCKER", refuse)
    path = tmp_path / "queue.lock"
    path.touch()
    with pytest.raises(QueueError, match=r"cannot lock .*queue.lock.*No locks") as raised:
        use(path)
    assert raised.value.code == "no_locks"
