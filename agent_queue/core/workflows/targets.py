"""Finds the shell text behind a make target, a package script, a just recipe or a script file."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import NamedTuple

from agent_queue.core.gate import makefiles
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.node_workspace import manifest, members, scripts
from agent_queue.core.workflows.shell import operands, option, without

MANAGERS = ("npm", "pnpm", "yarn", "bun")
MAKE_OPTIONS = ("-C", "--directory", "-f", "--file")
FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
MAX_MEMBERS = 12  # each costs a read

_SCRIPT_RUNNERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_DEPENDENCY_LAUNCHERS = {"pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_MEMBER_OPTIONS = ("--filter", "-F", "--workspace")
_EVERY_MEMBER = {
    "-r",
    "--recursive",
    "--workspaces",
    "-ws",
    "workspaces",
    "workspace",
    "turbo",
    "lerna",
    "nx",
}
_NOT_A_SCRIPT = (*_EVERY_MEMBER, "run", "run-script", "foreach", "run-many")
_MAKE_DEFAULTS = {"CC": "cc", "CXX": "c++", "AR": "ar", "RM": "rm -f", "CURDIR": "."}
_WRITES_AS_IT_IS_READ = re.compile(
    r"(?m)^[^\t#].*?:= *\$\(shell ((?:sudo|touch|mkdir|rm|cp|mv|ln|curl|wget) .*)\)"
)
_SHELLS = ("sh", "bash", "zsh", "source", ".")
_INTERPRETERS = ("node", "tsx", "ts-node", "bun", "ruby", "perl")


class Body(NamedTuple):
    """A piece of shell text that a target runs, and the folder in which it starts."""

    folder: Folder
    script: str
    launcher: str = ""  # starts one of the body's programs from outside it


class Target(NamedTuple):
    """A make target, package script, just recipe or script file, with the text that it runs."""

    name: str
    bodies: list[Body]  # none, if they cannot be read


def target_of(words: list[str], folder: Folder) -> Target | None:
    """Return the target or script that a command runs, or None if it runs none."""
    program = words[0].rpartition("/")[2]
    if program in ("make", "gmake"):
        return _make(words[1:], folder)
    if program == "just":
        return _just(words[1:], folder)
    if program in (*MANAGERS, "turbo", "lerna", "nx") or words[:2] == ["node", "--run"]:
        return _package_script(words, folder) or _file(words, folder)
    if program in _SCRIPT_RUNNERS:
        return _several_scripts(words[1:], folder)
    if program == "trap":
        return Target("", [Body(folder, script) for script in operands(words[1:2])])
    if program in _SHELLS and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]):
        return Target("", [Body(folder, words[2])])
    return _file(words, folder)


def _several_scripts(arguments: list[str], folder: Folder) -> Target:
    """Return the package scripts and commands that a runner such as `npm-run-all` starts."""
    given = operands(arguments, ("-n", "--names", "-c"))
    patterns = [word.removeprefix("npm:") for word in given]

    lines = []
    for name in scripts(folder):
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            lines.append(f"npm run {shlex.quote(name)}")
    lines += [text for text in patterns if " " in text]
    return Target("", [Body(folder, line) for line in lines])


def _make(arguments: list[str], folder: Folder) -> Target:
    """Return the recipe lines that `make` runs with these arguments, as shell text."""
    folder = folder.at("/".join(option(arguments, "-C", "--directory")))
    given = operands(arguments, MAKE_OPTIONS)
    goals = [word for word in given if "=" not in word and not word.isdigit()]
    overrides = [word for word in given if "=" in word]

    names = option(arguments, "-f", "--file") or ["GNUmakefile", "makefile", "Makefile"]
    text = next((folder.text(name) for name in names if folder.has(name)), "")
    included = [folder.text(name) for name in makefiles.reached(text, goals).included[:MAX_MEMBERS]]
    text = "\n".join([text, *included, *overrides])
    reached = makefiles.reached(text, goals)
    values = _MAKE_DEFAULTS | dict(re.findall(r"(?m)^(?:export +)?([\w.-]+) *[:?]*= *(.*)", text))

    bodies = []
    # make runs `$(shell …)` as it expands a variable, so that counts as part of the recipe.
    for line in [*_WRITES_AS_IT_IS_READ.findall(text), *reached.commands]:
        if line and not line.startswith(("$(info ", "$(warning ", "$(error ")):
            bodies.append(Body(folder, _as_shell(line, values)))
    return Target(" ".join(goals) or "build", bodies)


def _as_shell(line: str, values: dict[str, str]) -> str:
    """Return a line of a make recipe as the shell gets it, with make's variables filled in."""

    def value(found: re.Match[str]) -> str:
        return values.get(found[1], f"${{{found[1]}}}")

    for _ in range(2):  # a variable's value may name another
        line = re.sub(r"(?<!\$)\$[({]([\w.-]+)[)}]", value, line)
    return line.replace("$(shell ", "$(").replace("$$", "$").lstrip("@- ")


def _just(arguments: list[str], folder: Folder) -> Target:
    """Return the recipe that `just` runs with these arguments, after those that it needs."""
    text = folder.text("justfile") or folder.text("Justfile") or folder.text(".justfile")
    found = re.findall(r"(?m)^@?([\w-]+)[^:\n]*:(?!=)(.*)\n((?:[ \t]+.*\n|\n)*)", text + "\n")
    recipes = {name: (needs, body) for name, needs, body in found}
    name = next(iter(operands(arguments) or recipes), "")
    if name not in recipes:
        return Target(name, [])
    needs, body = recipes[name]
    lines = [f"just {needed}" for needed in re.findall(r"[\w-]+", needs) if needed in recipes]
    lines += [
        re.sub(r"\{\{.*?\}\}", "${argument}", line).lstrip(" \t@") for line in body.splitlines()
    ]
    return Target(name, [Body(folder, "\n".join(lines))])


def _package_script(words: list[str], folder: Folder) -> Target | None:
    """Return the script that npm or its like runs, in each package that the command selects."""
    manager = words[0]
    folder = folder.at("/".join(option(words, *FOLDER_OPTIONS)))
    folder = folder.nearest_with("package.json") or folder
    member_options: tuple[str, ...] = _MEMBER_OPTIONS
    if manager != "pnpm":
        member_options += ("workspace", "-w")

    given = without(operands(words[1:], (*FOLDER_OPTIONS, *member_options)), _NOT_A_SCRIPT)
    if not given or words[:2] in (["bun", "test"], ["bun", "build"]):
        return None
    name = "test" if given[0] == "t" else given[0]

    packages = [folder]
    selected = option(words, *member_options)
    if selected or _EVERY_MEMBER & set(words):
        packages = _members_named(folder, selected)
    arguments = []
    if packages == [folder]:
        arguments = without(words[words.index(given[0]) + 1 :], ["--"])

    launcher = _DEPENDENCY_LAUNCHERS.get(manager, "npx --no-install")
    bodies = []
    for package in packages:
        own = scripts(package)
        for script in _scripts_named(name, own):
            lines = [
                own.get(f"pre{script}"),
                f"{own[script]} {shlex.join(arguments)}",
                own.get(f"post{script}"),
            ]
            bodies += [Body(package, line, launcher) for line in lines if line]

    if bodies or packages != [folder]:
        return Target(name, bodies)
    if manager in ("pnpm", "yarn", "bun") and not folder.has(name):
        # With no such script, these run a dependency's program.
        return Target("", [Body(folder, shlex.join([name, *arguments]), launcher)])
    return None


def _scripts_named(name: str, own: dict[str, str]) -> list[str]:
    """Return the package's scripts that a name, or one of pnpm's patterns, selects."""
    if name.startswith("/"):  # pnpm run /^test:/
        stem = re.split(r"[^\w:-]", name.lstrip("/^"))[0]
        return [script for script in own if script.startswith(stem)]
    return [name] if name in own else []


def _members_named(root: Folder, selected: list[str]) -> list[Folder]:
    """Return the workspace members with these package names, or else the likeliest members."""
    every = members(root)
    endings = tuple(word.rpartition("/")[2] for word in selected)
    likely = [member for member in every if member.path.endswith(endings)]
    every = (likely or every)[:MAX_MEMBERS]
    return [member for member in every if manifest(member).get("name") in selected] or every


def _file(words: list[str], folder: Folder) -> Target | None:
    """Return the project's own script that a command runs. Only a shell script has a body."""
    given = words
    if words[0] in _SHELLS + _INTERPRETERS:
        given = without(operands(words[1:]), ["run"])
    elif words[:2] in (["go", "run"], ["cargo", "run"], ["cargo", "xtask"]):
        given = operands(words[2:])
        if "@" in "".join(given[:1]):
            return None
        return Target(" ".join(given[:2]) or "run", [])
    if not given or not folder.has(given[0]):
        return None

    stem = re.sub(r"\.\w+$", "", given[0].rpartition("/")[2])
    name = " ".join([stem, *operands(given[1:2])])
    if re.search(r"\.(py|[cm]?[jt]s|rb|pl)$", given[0]):
        return Target(name, [])
    text = folder.text(given[0])
    if text.startswith("#!") and not re.match(r"#!.*\b(ba|z|da)?sh\b", text):
        return Target(name, [])
    return Target(name, [Body(folder, text)])
