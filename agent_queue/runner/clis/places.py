"""Where the CLIs keep things, and which credentials reach a model."""

from collections.abc import Mapping
from pathlib import Path

from agent_queue.system import files

AWS_VARIABLES = r"AWS_\w+"
GOOGLE_VARIABLES = r"GOOGLE_APPLICATION_CREDENTIALS"
# For the CLIs that speak to many providers. A bare *_API_KEY would pass the keys of every other service too.
PROVIDER_KEYS = (
    r"(ANTHROPIC|OPENAI|AZURE|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|OPENROUTER|DEEPSEEK|GROQ|MISTRAL|XAI"
    r"|COHERE|CEREBRAS|FIREWORKS|TOGETHER|MOONSHOT|ZHIPU|OLLAMA|LM_STUDIO)_API_KEY"
    r"|AZURE_(API_BASE|API_VERSION|RESOURCE_NAME)|AWS_BEARER_TOKEN_BEDROCK|AWS_REGION"
)


def users(env: Mapping[str, str], usual: str, variable: str = "") -> Path:
    """A place in the user's home folder, unless the variable moves it."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), usual))


def ours(cli: str) -> Path:
    """Only confined runs use this folder, so nothing in it is ever run with the user's rights."""
    return files.home() / ".clis" / cli


def is_set(env: Mapping[str, str], variable: str) -> bool:
    return env.get(variable, "").lower() not in ("", "0", "false")


def aws_logins(env: Mapping[str, str]) -> list[Path]:
    return [users(env, ".aws"), *_named(env, "AWS_SHARED_CREDENTIALS_FILE")]


def google_logins(env: Mapping[str, str]) -> list[Path]:
    return [
        users(env, ".config/gcloud", "CLOUDSDK_CONFIG"),
        *_named(env, "GOOGLE_APPLICATION_CREDENTIALS"),
    ]


def _named(env: Mapping[str, str], variable: str) -> list[Path]:
    return [Path(env[variable])] if env.get(variable) else []
