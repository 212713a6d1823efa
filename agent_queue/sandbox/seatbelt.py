"""Profiles for macOS's `sandbox-exec`. Of two rules that match, the later one decides."""

import json
from pathlib import Path

from agent_queue.sandbox.access import Access, is_within
from agent_queue.system import platform

PROGRAM = "/usr/bin/sandbox-exec"
_DEVICES = '(regex #"^/dev/(null|zero|u?random|tty.*|ptmx|dtracehelper|fd/.*|std(out|err))$")'
_SERVICES = ["/private/var/run/mDNSResponder", "/private/var/run/syslog"]


def profile(access: Access) -> str:
    """Return the text of a profile that allows a command this access."""
    rules = [
        "(version 1)",
        "(allow default)",
        "(deny file-write* appleevent-send lsopen signal)",
        "(allow signal (target same-sandbox))",
        # No sandbox may start a setuid program, and tests use this one to find their children.
        '(allow process-exec (with no-sandbox) (literal "/bin/ps"))',
        *_write_rules(access),
        *_socket_rules(access),
        *_read_rules(access),
    ]
    return "\n".join(rules)


def _write_rules(access: Access) -> list[str]:
    """Return the exceptions to the ban on writing."""
    rules = [f"(allow file-write* {_DEVICES})"]
    for path in (*access.writable, *access.linkless, *access.socketless):
        rules.append(f"(allow file-write* {_below(path)})")
    for path in access.linkless:
        rules.append(f"(deny file-write-create (require-all {_below(path)} (vnode-type SYMLINK)))")
    for path in access.lock_parents:
        folders = f"(require-all {_below(path)} (vnode-type DIRECTORY))"
        rules.append(f"(allow file-write-create file-write-unlink {folders})")
    return rules


def _socket_rules(access: Access) -> list[str]:
    """Return the rules that refuse Unix sockets, except in writable places and basic services."""
    rules = ["(deny network-outbound (remote unix-socket))"]
    for path in (*access.writable, *_SERVICES):
        rules.append(f"(allow network-outbound (remote unix-socket {_below(path)}))")
    return rules


def _read_rules(access: Access) -> list[str]:
    """Return the rules that refuse the hidden places, except for what is allowed inside them."""
    allowed = [*access.readable, *access.writable, *access.linkless, *access.socketless]
    verdicts = dict.fromkeys(access.hidden, "deny") | dict.fromkeys(allowed, "allow")
    rules = []
    for path in sorted(verdicts, key=len):  # The inner of two places comes later, and decides.
        rules.append(f"({verdicts[path]} file-read-data {_below(path)})")

    # Some programs open each folder above the one they want. That shows only names, as on Linux.
    above = {str(folder) for path in allowed for folder in Path(path).parents}
    for folder in sorted(above):
        if is_within(folder, access.hidden):
            rules.append(f"(allow file-read-data (literal {_quoted(folder)}))")
    return rules


def _below(path: str) -> str:
    """Return the filter that matches this path and all that is inside it."""
    return f"(subpath {_quoted(path)})"


def _quoted(path: str) -> str:
    """Return a path as a string of the profile, spelt as the kernel will report it."""
    return json.dumps(str(platform.as_on_disk(Path(path))), ensure_ascii=False)
