"""Where the database is, and speaking of it without its password."""

import os
import re
from contextlib import suppress
from urllib.parse import quote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from agent_queue.core.errors import QueueError
from agent_queue.core.text import one_line

# Without these, a dead network would leave us waiting for hours.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "application_name": "agent-queue",
}


class Address:
    """A database's URL, as parameters to connect with and as a name without the password."""

    def __init__(self, url: str) -> None:
        given = self._parse(url)
        password = given.get("password") or os.environ.get("PGPASSWORD", "")
        as_typed = re.findall(r"://[^/:@]*:([^/@]*)@", url)
        self.password_spellings = {password, quote(password, safe=""), *as_typed} - {""}

        port = f":{given['port']}" if "port" in given else ""
        self.shown = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"

        defaults = {name: str(value) for name, value in _DEFAULTS.items()}
        self.parameters = defaults | given | {"client_encoding": "utf8"}

    @staticmethod
    def _parse(url: str) -> dict[str, str]:
        """Return the URL's parameters, or raise an error that does not quote it."""
        # A bare @ or / in a password would put a part of it in the host's name, and libpq's
        # complaints quote the URL.
        if re.fullmatch(r"postgres(ql)?://([^/@]*@)?[^@]*", url):
            with suppress(psycopg.Error):
                given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
                if re.fullmatch(r"[\d,]*", given.get("port", "")):
                    return given
        hint = (
            "write postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with @ / % in a password as %40 %2F %25"
        )
        raise QueueError("bad_store", "The store is not a PostgreSQL URL.", hint) from None

    def failure(self, code: str, what: str, error: Exception, hint: str) -> QueueError:
        """Return an error that quotes the driver's first line, with the password masked."""
        said = str(error).strip().partition("\n")[0]
        for spelling in self.password_spellings:
            said = said.replace(spelling, "***")
        return QueueError(code, f"{self.shown} {what}: {one_line(said, 400)}", hint)
