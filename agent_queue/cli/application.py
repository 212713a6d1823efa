"""Builds a typer application, and is the one place where errors become exit codes."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated, NamedTuple

import typer
from typer.exceptions import TyperException

from agent_queue import __version__
from agent_queue.cli import help_pages
from agent_queue.cli.commands.options import examples
from agent_queue.cli.session import Session, exit_code
from agent_queue.core.errors import usage
from agent_queue.system import decision_log, error_log

_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_PROGRAMS_OWN_FLAGS = ("-h", "--help", "--install-completion", "--show-completion")


class Program(NamedTuple):
    """One of our executables, with the commands that it has."""

    name: str
    summary: str
    examples: list[str]
    modules: dict[str, tuple[str, ...]]  # under cli/commands, with the commands in each
    default: str | None = None
    leading: tuple[str, ...] = ()  # options with a value, which may come before the command
    groups: dict[str, tuple[str, ...]] | None = None  # the headings of its list of commands
    has_queue: bool = True  # Only then is there a log for `--verbose` to show.

    def commands(self) -> dict[str, str]:
        """Return the name of the module for each command."""
        return {
            command: module for module, commands in self.modules.items() for command in commands
        }

    def build(self, command: str | None = None) -> typer.Typer:
        """Return the typer application, for all commands or for one.

        For one, only its module is imported and only its options are read, which is quicker.
        """
        modules = [self.commands()[command]] if command else self.modules
        apps: list[typer.Typer] = [
            import_module(f"agent_queue.cli.commands.{module}").app for module in modules
        ]
        group_class = None
        if self.groups and command is None:
            group_class = help_pages.grouped(self.groups)
        app = typer.Typer(
            cls=group_class,
            help=self.summary or None,
            epilog=examples(*self.examples) if self.examples else None,
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
            add_completion=command is None,
        )
        if len(self.commands()) > 1:
            # With a callback, typer expects a command's name even if it knows only one.
            app.callback()(_top_level if command is None else lambda: None)

        for module_app in apps:
            for info in module_app.registered_commands:
                assert info.callback is not None
                name = info.name or info.callback.__name__.replace("_", "-")
                if command not in (None, name):
                    continue
                if self.has_queue:
                    info.cls = help_pages.VerboseCommand
                app.registered_commands.append(info)
        return app

    def arrange(self, arguments: list[str]) -> list[str]:
        """Return the arguments with the command first, which may be the default one."""
        options: list[str] = []
        if self.has_queue and arguments[:1] == [help_pages.VERBOSE]:
            options, arguments = arguments[:1], arguments[1:]
        while arguments and arguments[0].partition("=")[0] in self.leading:
            size = 1 if "=" in arguments[0] else 2
            options += arguments[:size]
            arguments = arguments[size:]
        first = arguments[0] if arguments else ""
        is_completing = f"_{self.name.upper().replace('-', '_')}_COMPLETE" in os.environ
        is_for_program = is_completing or first in _PROGRAMS_OWN_FLAGS
        if self.default and first not in self.commands() and not is_for_program:
            arguments = [self.default, *arguments]
        if not arguments and len(self.commands()) > 1:
            arguments = ["--help"]
        return [*arguments[:1], *options, *arguments[1:]]

    def main(self) -> None:
        """Run the command that `sys.argv` names, report any error, and exit with its code."""
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
        if sys.argv[1:2] == ["--version"]:
            print(self.name, __version__)
            return
        arguments = self.arrange(sys.argv[1:])
        command = arguments[0] if arguments and arguments[0] in self.commands() else None
        called = f"{self.name} {command}" if command else self.name
        # A usage error comes before any option is parsed.
        session = Session(as_json="--json" in arguments)

        try:
            # Imports make no garbage worth looking for. `Session.of` turns the collector on again.
            gc.disable()
            app = self.build(command)
            code = app(arguments, prog_name=self.name, standalone_mode=False, obj=session, **_HELP)
            sys.exit(code)
        except TyperException as error:
            failure = usage(error.format_message(), f"{called} --help")
        except Exception as error:
            if os.environ.get("AGENT_QUEUE_DEBUG"):
                raise
            failure = error_log.caught(error, called)
        finally:
            decision_log.flush()
        session.fail(failure)
        sys.exit(exit_code(failure.code))


def _top_level(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    pass  # It only puts --version into the help. `Program.main` answers that flag.
