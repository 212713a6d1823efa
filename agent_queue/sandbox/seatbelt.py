"""Profiles for macOS's `sandbox-exec`. Of two rules that match, the later one decides."""

import json
from pathlib import PurePath

from agent_queue.sandbox.access import Access, is_within

PROGRAM = "/usr/bin/sandbox-exec"
_DEVICES = '(regex #"^/dev/(null|zero|u?random|tty.*|ptmx|dtracehelper|fd/.*|std(out|err))$")'
_SERVICES = ["/private/var/run/mDNSResponder", "/private/var/run/syslog"]


def profile(access: Access) -> str:
    writable = [*access.writable, *access.linkless]
    rules = [
        "(version 1)",
        "(allow default)",
        "(deny file-write* appleevent-send lsopen signal)",
        "(allow signal (target same-sandbox))",
        f"(allow file-write* {_DEVICES})",
        *(f"(allow file-write* {_below(path)})" for path in writable),
        *(
            f"(deny file-write-create (require-all {_below(path)} (vnode-type SYMLINK)))"
            for path in access.linkless
        ),
        *(
            f"(allow file-write-create file-write-unlink (require-all {_below(path)} (vnode-type DIRECTORY)))"
            for path in access.lock_parents
        ),
        "(deny network-outbound (remote unix-socket))",
        *(
            f"(allow network-outbound (remote unix-socket {_below(path)}))"
            for path in (*access.writable, *_SERVICES)
        ),
    ]
    verdicts = dict.fromkeys(access.hidden, "deny") | dict.fromkeys(
        [*access.readable, *writable], "allow"
    )
    for path in sorted(verdicts, key=len):  # so that the inner of two places decides
        rules.append(f"({verdicts[path]} file-read-data {_below(path)})")
    # Some programs open each folder above the one that they want. That shows only its names, as on Linux.
    above = {
        str(folder) for path in (*access.readable, *writable) for folder in PurePath(path).parents
    }
    for folder in sorted(above):
        if is_within(folder, access.hidden):
            rules.append(
                f"(allow file-read-data (literal {json.dumps(folder, ensure_ascii=False)}))"
            )
    return "\n".join(rules)


def _below(path: str) -> str:
    return f"(subpath {json.dumps(path, ensure_ascii=False)})"
