"""Where the CLIs keep things, and which credentials reach a model."""

from collections.abc import Mapping
from pathlib import Path

from agent_queue.system import files

AWS_VARIABLES = r"AWS_\w+"
GOOGLE_VARIABLES = r"GOOGLE_APPLICATION_CREDENTIALS"
# For the CLIs that speak to many providers. A bare *_API_KEY would pass other services' keys too.
PROVIDER_KEYS = (
    r"(ANTHROPIC|OPENAI|AZURE|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|OPENROUTER|DEEPSEEK"
    r"|GROQ|MISTRAL|XAI|COHERE|CEREBRAS|FIREWORKS|TOGETHER|MOONSHOT|ZHIPU|OLLAMA|LM_STUDIO)_API_KEY"
    r"|AZURE_(API_BASE|API_VERSION|RESOURCE_NAME)|AWS_BEARER_TOKEN_BEDROCK|AWS_REGION"
)


def users(env: Mapping[str, str], usual: str, variable: str = "") -> Path:
    """Return the path `usual` in the user's home folder, unless the variable moves it."""
    if moved := env.get(variable):
        return Path(moved)
    return Path(env.get("HOME") or Path.home(), usual)


def ours(cli: str) -> Path:
    """Return our folder for a CLI's state.

    Only confined runs use it, so nothing in it is ever run with the user's rights.
    """
    return files.home() / ".clis" / cli


def is_set(env: Mapping[str, str], variable: str) -> bool:
    """Return whether the variable is switched on: not empty, 0 or false."""
    return env.get(variable, "").lower() not in ("", "0", "false")


def aws_logins(env: Mapping[str, str]) -> list[Path]:
    return [users(env, ".aws"), *named_by(env, "AWS_SHARED_CREDENTIALS_FILE")]


def google_logins(env: Mapping[str, str]) -> list[Path]:
    return [
        users(env, ".config/gcloud", "CLOUDSDK_CONFIG"),
        *named_by(env, "GOOGLE_APPLICATION_CREDENTIALS"),
    ]


def named_by(env: Mapping[str, str], variable: str) -> list[Path]:
    """Return a list with the path that the variable holds, which is empty if it is not set."""
    return [Path(env[variable])] if env.get(variable) else []
