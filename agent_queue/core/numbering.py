"""How plans number their tasks, as in `US-003` or `Story 2.1`. Renumbering changes no task."""

import re

_NUMBER = r"\d+(?:\.\d+)*[a-z]?"
LABEL = (
    rf"(?P<id>(?P<prefix>US|M|T|TASK|STORY)-?{_NUMBER})"
    rf"|(?:user )?(?P<word>story|task|milestone|phase|stage|step) #?(?P<number>{_NUMBER})"
)
_SURE = re.compile(rf"(?i)\A\W*(?:(?:{LABEL}|\d+)[*\]]*(?:[:.)]|\s[—–-])|\d+\.[\d.]*|US-\d+)\s")
_LIKELY = re.compile(rf"(?i)\A\W*(?:{LABEL}|\d[\d.]*)\b\W*(?=\w)(?!\d+$)")


def without_number(title: str) -> str:
    """Return the title without its leading number, if that is surely a label.

    One that may be part of the words, as in `M1 chips` or `3 retries`, stays.
    """
    return _SURE.sub("", title)


def without_likely_number(title: str) -> str:
    """Return the title without any leading number that may be a label."""
    return _LIKELY.sub("", title)
