"""aider. It has no shell, and prints only text."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from agent_queue.runner import complaints
from agent_queue.runner.clis import documents, payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.transcripts import KEPT_BYTES, LineTranscript

_OURS_TO_DO = ("--no-gitignore", "--no-auto-commits", "--no-dirty-commits")
# It needs --yes-always to edit a file. These take away the other questions that would get a yes.
_UNASKED = (
    "--no-detect-urls",
    "--disable-playwright",
    "--no-analytics",
    "--no-check-update",
    "--no-show-release-notes",
    "--no-show-model-warnings",
    "--no-suggest-shell-commands",
)
# The sandbox refuses `git add`, and aider would then leave each new file empty.
_GIT_WITHOUT_ADD = '#!/bin/sh\n[ "$1" = add ] || exec git "$@"\n'
# Without a model, it takes the first of these whose key is set.
_PROVIDERS = ("openrouter", "anthropic", "deepseek", "openai", "gemini")
_BARE_MODELS = {
    "anthropic": r"claude|sonnet|opus|haiku",
    "openai": r"gpt|o\d|4",
    "deepseek": r"deepseek",
    "gemini": r"gemini|flash",
}
_TOKENS = re.compile(r"Tokens: ([\d.]+)(k?) sent.* ([\d.]+)(k?) received\.")
_COST = re.compile(r"(?:^|received\. )Cost: \$[\d.]+ message, \$([\d.]+) session\.$")
_MODEL = re.compile(r"(?:Main model|Model): (\S+) with ")
_FAILURE = re.compile(r"litellm\.\w+: |Model \S+ has hit a token limit|No LLM model was specified")
# Its opening lines, with the files that the brief names.
_BANNER = re.compile(r"(?ms)\A.*?^Repo-map: .*?\n\n(?:\n\S+\n)*")
_EDIT = re.compile(r"(?ms)^(?:\S+\n)?(`{3,4})\w*\n(?:\S+\n)?<{5,9} SEARCH$.*?^>{5,9} REPLACE\n\1$")


def _arguments(grant: Grant) -> list[str]:
    """Return the flags for one unattended message, with aider's history outside the worktree."""
    arguments = ["--message-file", "{prompt_file}", "--yes-always", *_OURS_TO_DO, *_UNASKED]
    arguments += ["--no-pretty", "--no-fancy-input"]
    if not grant.edit:
        arguments.append("--dry-run")
    arguments += ["--chat-history-file", f"{grant.scratch}.chat"]
    arguments += ["--input-history-file", f"{grant.scratch}.input"]
    return arguments


def _environment(grant: Grant) -> dict[str, str]:
    """Return aider's variables. In the sandbox, also write a `git` for it that skips `add`."""
    # No flag stops it from opening an error's URLs, installing a package, or wrapping lines.
    environment = {"BROWSER": "true", "PIP_NO_INDEX": "1", "COLUMNS": "10000"}
    if not grant.confined:
        return environment
    git = grant.scratch.with_name("git-without-add")
    git.write_text(_GIT_WITHOUT_ADD)
    git.chmod(0o700)
    return environment | {"GIT_PYTHON_GIT_EXECUTABLE": str(git)}


def _model_in(folder: Path) -> str:
    """Return the model that aider's settings in this folder choose, or an empty text."""
    return str(documents.read(folder / ".aider.conf.yml", parse=yaml.safe_load).get("model") or "")


def _payer(launch: Launch) -> Payer:
    """Return who pays for the model that is chosen, or for the one that aider would choose."""
    env = launch.env
    model = launch.model or env.get("AIDER_MODEL") or _model_in(launch.checkout)
    model = model or _model_in(places.users(env, ""))
    if not model:
        keys = (payers.key_for(provider, env) for provider in _PROVIDERS)
        return next(filter(None, keys), payers.NO_MODEL)

    providers = [name for name, start in _BARE_MODELS.items() if re.match(start, model)]
    if "/" in model:
        providers = [model.partition("/")[0]]
    if not providers:
        return Payer("unknown", f"that depends on who serves {model}")
    return payers.key_for(providers[0], env) or Payer("provider", providers[0])


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that aider needs in the sandbox, for its model."""
    logins = [places.users(env, ".aider/oauth-keys.env")]
    variables = rf"AIDER_\w+|{places.PROVIDER_KEYS}"
    model = env.get("AIDER_MODEL") or _model_in(places.users(env, ""))
    if model.startswith("bedrock/"):
        logins += places.aws_logins(env)
        variables += f"|{places.AWS_VARIABLES}"
    if model.startswith("vertex_ai/"):
        logins += places.google_logins(env)
        variables += f"|{places.GOOGLE_VARIABLES}"
    names = (".aider", ".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json")
    settings = [places.users(env, name) for name in names]
    return State(
        [places.users(env, ".aider/caches")], logins=logins, variables=variables, settings=settings
    )


class Aider(LineTranscript):
    """Reads aider's text.

    A line that counts tokens follows each of the model's replies. What comes after the last is
    aider's own.
    """

    reports_cost = True
    _said = ""  # since the last such line

    def read_line(self, line: bytes) -> None:
        """Note a cost or an error, or collect the line for the reply that a count will end."""
        self.write(line + b"\n")
        text = line.decode(errors="replace").rstrip()
        if model := _MODEL.match(text):
            self.model = self.model or model[1]
        if cost := _COST.search(text):
            self.cost = float(cost[1])
        if count := _TOKENS.match(text):
            self.tokens += _number(count[1], count[2]) + _number(count[3], count[4])
            self._message = _EDIT.sub("", _BANNER.sub("", self._said))
            self.has_worked = True
            self.error = None
            self._said = ""
        elif _FAILURE.match(text):  # it exits with 0 all the same
            self.error = text
        elif not cost and not text.startswith("Applied edit to "):
            self._said = f"{self._said}{text}\n"[-KEPT_BYTES:]

    def read_stdout(self, chunk: bytes) -> None:
        """Read on, and count it as an error if the output ends with no reply from the model."""
        super().read_stdout(chunk)
        if not (chunk or self.has_worked or self.error):
            self.error = self.last_line or "aider ended without asking its model"


def _number(digits: str, thousands: str) -> int:
    """Return the value of a count such as "1.2k", given as its digits and its suffix."""
    return round(float(digits) * (1000 if thousands else 1))


PRESET = Preset(
    "aider",
    _arguments,
    "set your model's API key",
    Aider,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    temporary_files=".aider*",
    has_shell=False,
    brief_on_stdin=False,
    state=_state,
    payer=_payer,
)
