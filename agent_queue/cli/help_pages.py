"""What we add to typer: a list of commands in groups, and `--verbose` on every command."""

from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption

from agent_queue.system import decision_log

VERBOSE = "--verbose"


def grouped(groups: Mapping[str, Sequence[str]]) -> type[TyperGroup]:
    """Return a kind of program whose help lists its commands under these headings."""

    class GroupedProgram(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            for heading, names in groups.items():
                rows = [(name, self.commands[name].get_short_help_str(limit=200)) for name in names]
                with formatter.section(heading):
                    formatter.write_dl(rows)

    return GroupedProgram


class VerboseCommand(TyperCommand):
    """A command that also takes `--verbose`, without each function having to declare it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Act on `--verbose` and take it out, unless it is an option's value or follows `--`."""
        options = (
            each for each in self.params if isinstance(each, TyperOption) and not each.is_flag
        )
        take_a_value = {name for option in options for name in option.opts}
        kept: list[str] = []
        for word in args:
            is_text = "--" in kept or (bool(kept) and kept[-1] in take_a_value)
            if word == VERBOSE and not is_text:
                decision_log.show_on_stderr()
            else:
                kept.append(word)
        return super().parse_args(ctx, kept)
