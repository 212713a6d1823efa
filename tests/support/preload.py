"""Imported once by the server that the tests' commands fork from."""

import typer.main

from agent_queue.cli import progress  # noqa: F401
from agent_queue.cli.programs import AGENT_QUEUE
from agent_queue.runner import preflight  # noqa: F401
from agent_queue.service.admin import (
    doctor,  # noqa: F401
    init,  # noqa: F401
)
from agent_queue.service.tasks import (
    land_task,  # noqa: F401
    orchestration,  # noqa: F401
)
from agent_queue.store.postgres import store  # noqa: F401
from support import world  # noqa: F401

# Parsing is what makes typer load pydantic.
typer.main.get_command(AGENT_QUEUE.build()).commands["show"].make_context("show", ["1"])
