"""When a usage limit ends, read from the CLI's sentence about it."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_WAIT = re.compile(
    r"(?i)(?:again|resets?|retry) (?:in|after) ((?:[\d.]+ ?[dhms][a-z]*,? ?(?:and )?)+)"
)
_ISO = re.compile(
    r"(?i)(?:again|resets?|access) (?:on|at) (\d{4}-\d\d-\d\d)(?: at |[ T])(\d\d:\d\d)\S*?( UTC|Z)?(?!\w|:)"
)
_DATE = (
    rf"(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{{4}}))?"
)
_CLOCK = r"(?P<hour>1[0-2]|\d)(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap])m"
_MOMENT = re.compile(
    rf"(?i)(?:again|resets?)(?: at| on)?(?: {_DATE},?)?(?:(?: at)? {_CLOCK})?(?(month)|(?(hour)|(?!)))"
    r"(?: \((?P<zone>[\w/+-]+)\))?"
)


def read(text: str, now: float) -> float | None:
    if wait := _WAIT.search(text):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?([dhms])", wait[1].lower())
        return now + sum(float(number) * _SECONDS[unit] for number, unit in parts)
    with suppress(ValueError):  # there is no such day
        if iso := _ISO.search(text):
            return datetime.fromisoformat(
                f"{iso[1]}T{iso[2]}:59{'+00:00' if iso[3] else ''}"
            ).timestamp()
        if moment := _MOMENT.search(text):
            return _next(moment, datetime.fromtimestamp(now, _zone(moment["zone"]))).timestamp()
    return None


def _next(said: re.Match[str], now: datetime) -> datetime:
    hour = int(said["hour"]) % 12 + 12 * (said["half"].lower() == "p") if said["hour"] else 0
    # The seconds are not told, so it is the end of that minute.
    moment = now.replace(hour=hour, minute=int(said["minute"] or 0), second=59, microsecond=0)
    if not said["month"]:
        return moment if moment > now else moment + timedelta(days=1)
    month = _MONTHS.index(said["month"].lower()) + 1
    year = int(said["year"] or now.year + (month < now.month))
    return moment.replace(year=year, month=month, day=int(said["day"]))


def _zone(name: str | None) -> tzinfo | None:
    """None is this machine's."""
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None
