"""Reads a Seatbelt profile as macOS does, as far as ours go: the last rule that matches decides.

A filter that it does not know is an error, so that no new kind of rule goes unread.
"""

import json
import re
from fnmatch import fnmatchcase
from pathlib import PurePath

TOKEN = re.compile(r'[()]|#?"(?:\\.|[^"\\])*"|[^\s()]+')


def parse(profile):
    """Return the rules as nested lists."""
    stack = [[]]
    for token in TOKEN.findall(profile):
        if token == "(":
            stack.append([])
        elif token == ")":
            finished = stack.pop()
            stack[-1].append(finished)
        elif token.startswith('#"'):
            stack[-1].append(token[2:-1])
        elif token.startswith('"'):
            stack[-1].append(json.loads(token))
        else:
            stack[-1].append(token)
    (rules,) = stack
    assert rules[0] == ["version", "1"]
    return rules[1:]


def allows(profile, operation, path, kind="REGULAR-FILE"):
    """Return whether the profile allows the operation on this real path, which is of this `vnode-type`."""
    verdict, *_ = deciding_rule(profile, operation, path, kind)
    return verdict == "allow"


def deciding_rule(profile, operation, path, kind="REGULAR-FILE"):
    matching = []
    for rule in parse(profile):
        operations = [word for word in rule[1:] if isinstance(word, str)]
        filters = [each for each in rule[1:] if isinstance(each, list) and each[0] != "with"]
        if not any(name == "default" or fnmatchcase(operation, name) for name in operations):
            continue
        if not filters or any(_matches(each, str(path), kind) for each in filters):
            matching.append(rule)
    return matching[-1]


def _matches(condition, path, kind):
    match condition:
        case ["literal", exact]:
            return path == exact
        case ["subpath", folder]:
            return PurePath(path).is_relative_to(folder)
        case ["regex", pattern]:
            return bool(re.search(pattern, path))
        case ["vnode-type", wanted]:
            return kind == wanted
        case ["require-all", *conditions] | ["remote", "unix-socket", *conditions]:
            return all(_matches(each, path, kind) for each in conditions)
    raise ValueError(f"unknown filter: {condition}")
