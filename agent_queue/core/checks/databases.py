"""Tells that a project has a database, and suggests how to give each worktree its own."""

import re
from collections.abc import Sequence

from agent_queue.core.toolchains.folder import is_aside
from agent_queue.core.toolchains.recipe import Tree

RECIPES = {
    "postgres": """\
env:
  DATABASE_URL: postgresql:///app_$AGENT_QUEUE_WORKSPACE
services:
  up: dropdb --if-exists --force app_$AGENT_QUEUE_WORKSPACE && createdb app_$AGENT_QUEUE_WORKSPACE
  down: dropdb --if-exists --force app_$AGENT_QUEUE_WORKSPACE
""",
    "redis": """\
env:
  REDIS_URL: redis://127.0.0.1:$AGENT_QUEUE_PORT
services:
  up: |
    redis-server --bind 127.0.0.1 --port $AGENT_QUEUE_PORT --save "" --pidfile "" --daemonize yes
    until redis-cli -p $AGENT_QUEUE_PORT ping; do sleep 0.1; done
""",
    "compose": """\
env:
  COMPOSE_PROJECT_NAME: app_$AGENT_QUEUE_WORKSPACE
services:
  up: docker compose up --detach --wait
  down: docker compose down --volumes
""",
}
_NAMES = {"postgres": "PostgreSQL", "mysql": "MySQL", "mongo": "MongoDB", "redis": "Redis"}
_TELLING_FILES = re.compile(
    r"(docker-)?compose[\w.-]*\.ya?ml|\.env([._-](example|sample|template|test))?|alembic\.ini"
    r"|schema\.prisma|settings\.py|database\.yml"
)
_SIGN = re.compile(
    r"""(?mx) ^[^\#\n]{0,200}?
    (?: image: [ "']* [\w./-]{0,80}?
      | django\.db\.backends\.
      | (?:provider\ *=|adapter:) [ "']*
      | (?=[\w+]{1,30}://) )
    \b (postgres|mysql|mongo|redis)"""
)
_MOST_FILES = 10
_MOST_CHARACTERS = 50_000  # of each file
_DEEPEST = 3


def found_in(tree: Tree, named_by_ci: Sequence[str]) -> str | None:
    """Return the kind of database server that the project evidently uses."""
    found = set(named_by_ci)
    telling = [path for path in tree.blobs if _is_telling(path)]
    for path in sorted(telling, key=lambda path: path.count("/"))[:_MOST_FILES]:
        found.update(_SIGN.findall(tree.read(path)[:_MOST_CHARACTERS]))
    return next((kind for kind in _NAMES if kind in found), None)


def advice(kind: str, settings_file: str) -> str:
    """Return the warning that a database is shared, with the settings that would end that."""
    lines = "".join(f"  {line}\n" for line in RECIPES.get(kind, RECIPES["compose"]).splitlines())
    return (
        f"This project uses {_NAMES[kind]}, and all agents and checks would share one database, "
        f"with you too. To give each its own, add lines like these to {settings_file}:\n"
        f"{lines.rstrip()}"
    )


def _is_telling(path: str) -> bool:
    """Return whether this is one of the project's own files that may name its database."""
    folder, _, name = path.rpartition("/")
    if path.count("/") > _DEEPEST or not _TELLING_FILES.fullmatch(name):
        return False
    return not folder or not is_aside(folder)
