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
    r"(?i)(?:again|resets?|access) (?:on|at) (\d{4}-\d\d-\d\d)"
    r"(?: at |[ T])(\d\d:\d\d)\S*?( UTC|Z)?(?!\w|:)"
)
_DATE = (
    rf"(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{{4}}))?"
)
_CLOCK = r"(?P<hour>1[0-2]|\d)(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap])m"
_MOMENT = re.compile(
    rf"(?i)(?:again|resets?)(?: at| on)?(?: {_DATE},?)?(?:(?: at)? {_CLOCK})?"
    r"(?(month)|(?(hour)|(?!)))"  # There must be a date or a time.
    r"(?: \((?P<zone>[\w/+-]+)\))?"
)


def read(text: str, now: float) -> float | None:
    """Return the time at which the text says that a limit ends, or None if it names none.

    It may give a wait ("try again in 2h 5m"), an ISO date, or a day and an hour ("resets 3pm").
    """
    if wait := _WAIT.search(text):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?([dhms])", wait[1].lower())
        return now + sum(float(number) * _SECONDS[unit] for number, unit in parts)
    with suppress(ValueError):  # there is no such day
        if iso := _ISO.search(text):
            offset = "+00:00" if iso[3] else ""
            return datetime.fromisoformat(f"{iso[1]}T{iso[2]}:59{offset}").timestamp()
        if moment := _MOMENT.search(text):
            return _next(moment, datetime.fromtimestamp(now, _zone(moment["zone"]))).timestamp()
    return None


def _next(said: re.Match[str], now: datetime) -> datetime:
    """Return the next moment that fits the date or the hour that was matched."""
    hour = 0
    if said["hour"]:
        hour = int(said["hour"]) % 12
        if said["half"].lower() == "p":
            hour += 12
    # The seconds are not told, so it is the end of that minute.
    moment = now.replace(hour=hour, minute=int(said["minute"] or 0), second=59, microsecond=0)
    if not said["month"]:
        return moment if moment > now else moment + timedelta(days=1)

    month = _MONTHS.index(said["month"].lower()) + 1
    if said["year"]:
        year = int(said["year"])
    elif month < now.month:
        year = now.year + 1
    else:
        year = now.year
    return moment.replace(year=year, month=month, day=int(said["day"]))


def _zone(name: str | None) -> tzinfo | None:
    """Return the time zone of that name, or None, which stands for this machine's."""
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None
