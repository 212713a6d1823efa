"""This module finds the part of a CI job's log that shows why the job failed."""

import re

TAIL_CHARACTERS = 32 * 2**10
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_ERROR = re.compile(r"^##\[error\].*", re.MULTILINE)
_CLEAN_UP = re.compile(r"^Post job cleanup\.", re.MULTILINE)


def up_to_failure(log: str) -> str:
    """Return the lines that lead up to the log's last error, or its end if it marks none.

    After the step that failed, Actions prints each step's clean-up and the logs of its services.
    """
    log = _TIMESTAMP.sub("", log)
    if first := _ERROR.search(log):
        # The clean-up may have errors of its own.
        clean_up = _CLEAN_UP.search(log, first.end())
        end = clean_up.start() if clean_up else len(log)
        *_, last = _ERROR.finditer(log, first.start(), end)
        log = log[: last.end()]
    return _tail(log)


def _tail(text: str) -> str:
    """Return the end of the text, from the start of a line, as half of one may hide a secret."""
    if len(text) <= TAIL_CHARACTERS:
        return text
    text = text[-TAIL_CHARACTERS:]
    return text[text.find("\n", 0, 1000) + 1 :]
