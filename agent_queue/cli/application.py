"""Builds a typer application, and is the one place where errors become exit codes."""

import gc
import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer
from typer.exceptions import TyperException

from agent_queue import __version__
from agent_queue.cli.session import Session, exit_code
from agent_queue.core.errors import usage
from agent_queue.system import error_log

_COMMON = {
    "project": (Annotated[str | None, typer.Option("--project", "-p", help="The queue's name.")], None),
    "as_json": (Annotated[bool, typer.Option("--json", help="Print JSON, also on a terminal.")], False),
}


class Program(NamedTuple):
    name: str
    summary: str
    examples: list[str]
    modules: dict[str, tuple[str, ...]]  # under cli/commands, with the commands in each
    default: str | None = None
    leading: tuple[str, ...] = ()  # options with a value, which may come before the command

    def commands(self) -> dict[str, str]:
        return {command: module for module, commands in self.modules.items() for command in commands}

    def build(self, session: Session, only: str | None = None) -> typer.Typer:
        app = typer.Typer(
            help=self.summary or None,
            epilog=_examples(self.examples),
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
            add_completion=only is None,
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        )
        if len(self.commands()) > 1:
            app.callback()(_top_level if only is None else lambda: None)
        for command, module in self.commands().items():
            if only in (None, command):
                found = import_module(f"agent_queue.cli.commands.{module}")
                name = command.replace("-", "_")
                function = getattr(found, f"{name}_", None) or getattr(found, name)
                text, _, examples = inspect.cleandoc(function.__doc__).partition("\n\n$ ")
                options = getattr(found, "CONTEXT", {}).get(command)
                epilog = _examples(examples.split("\n$ "))
                texts: dict[str, Any] = {
                    "help": text,
                    "short_help": text.partition("\n")[0].partition(". ")[0].rstrip("."),
                }
                app.command(command, **texts, epilog=epilog, context_settings=options)(_bound(function, session))
        return app

    def main(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
        arguments = sys.argv[1:]
        if arguments[:1] == ["--version"]:
            print(self.name, __version__)
            return
        completing = f"_{self.name.upper().replace('-', '_')}_COMPLETE" in os.environ
        options: list[str] = []
        while arguments and arguments[0].partition("=")[0] in self.leading:
            size = 1 if "=" in arguments[0] else 2
            options, arguments = options + arguments[:size], arguments[size:]
        first = arguments[0] if arguments else ""
        for_program = first in ("-h", "--help", "--install-completion", "--show-completion") or completing
        if self.default and first not in self.commands() and not for_program:
            arguments.insert(0, first := self.default)
        if not arguments and len(self.commands()) > 1:
            arguments = ["--help"]
        arguments[1:1] = options
        session = Session(as_json="--json" in arguments)
        gc.disable()  # imports make no garbage worth looking for
        try:
            app = self.build(session, first if first in self.commands() else None)
            sys.exit(app(arguments, prog_name=self.name, standalone_mode=False))
        except TyperException as error:
            command = f"{self.name} {first}" if first in self.commands() else self.name
            failure = usage(error.format_message(), f"{command} --help")
        except Exception as error:
            if os.environ.get("AGENT_QUEUE_DEBUG"):
                raise
            failure = error_log.caught(error, f"{self.name} {first}")
        session.fail(failure)
        sys.exit(exit_code(failure.code))


def _top_level(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    pass


def _examples(lines: list[str]) -> str | None:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines) if any(lines) else None


def _bound(function: Callable[..., int | None], session: Session) -> Callable[..., int | None]:
    """Hand the command its session. One that takes a project gets the options that they all share."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[1:]
    if not getattr(inspect.getmodule(function), "NO_PROJECT", False):
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters += [inspect.Parameter(n, keyword, annotation=a, default=d) for n, (a, d) in _COMMON.items()]

    @wraps(function)
    def command(project: str | None = None, as_json: bool = False, **arguments: Any) -> int | None:
        session.project_name = project
        gc.freeze()
        gc.enable()
        return function(session, **arguments)

    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
