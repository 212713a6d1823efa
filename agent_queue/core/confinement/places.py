"""Where credentials and package caches usually are. Each place is a template over the environment."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from string import Template

_DEFAULTS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "COPILOT_HOME": ".copilot",
    "CURSOR_CONFIG_DIR": ".cursor",
    "GEMINI_CLI_HOME": "",
}

_CREDENTIALS = (
    "~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $XDG_DATA_HOME/keyrings",
    "~/.aws $AWS_SHARED_CREDENTIALS_FILE ~/.azure $XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS ~/.boto",
    "$CLOUDSDK_CONFIG ~/.kube ~/.docker/config.json $XDG_CONFIG_HOME/containers/auth.json ~/.vault-token ~/.oci ~/.fly",
    "~/.terraform.d/credentials.tfrc.json ~/.terraformrc $XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/rclone ~/.s3cfg",
    "~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache $XDG_CACHE_HOME/git/credential",
    "~/.gcm ~/.netrc $NETRC $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli",
    "$XDG_CONFIG_HOME/tea $XDG_CONFIG_HOME/github-copilot ~/.pgpass $PGPASSFILE ~/.my.cnf",
    "~/.pypirc $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.gem/credentials",
    "~/.bash_history ~/.zsh_history ~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium",
    # Each agent CLI is given its own login back.
    "$CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json $CURSOR_CONFIG_DIR/auth.json",
    *(f"$GEMINI_CLI_HOME/.gemini/{name}" for name in ("oauth_creds.json", "gemini-credentials.json", ".env")),
    "$XDG_DATA_HOME/opencode/auth.json $COPILOT_HOME/config.json ~/.aider/oauth-keys.env $XDG_CONFIG_HOME/cursor",
)

# By the programs that use them. A name with a closing slash is a folder. $CACHES is the platform's usual one.
_CACHES = {
    "python3 pip": "$CACHES/pip/ $PIP_CACHE_DIR/ $CACHES/virtualenv/ $XDG_DATA_HOME/virtualenv/",
    "uv": "$XDG_CACHE_HOME/uv/ $UV_CACHE_DIR/ $XDG_DATA_HOME/uv/python/.lock",
    "poetry": "$CACHES/pypoetry/ $POETRY_CACHE_DIR/",
    "pdm": "$CACHES/pdm/ $XDG_STATE_HOME/pdm/",
    "pipenv": "$CACHES/pipenv/",
    "pre-commit": "$XDG_CACHE_HOME/pre-commit/ $PRE_COMMIT_HOME/",
    "npm": "~/.npm/ $npm_config_cache/ $NPM_CONFIG_CACHE/ $CACHES/node-gyp/ $XDG_CACHE_HOME/node/ $COREPACK_HOME/",
    "pnpm corepack": "$XDG_DATA_HOME/pnpm/store/ $CACHES/pnpm/ $XDG_STATE_HOME/pnpm/ $PNPM_HOME/store/",
    "yarn corepack": "$CACHES/yarn/ $CACHES/Yarn/ ~/.yarn/berry/ $YARN_CACHE_FOLDER/ $YARN_GLOBAL_FOLDER/",
    "bun": "~/.bun/install/cache/ $XDG_CACHE_HOME/.bun/ $BUN_INSTALL_CACHE_DIR/",
    "deno": "$CACHES/deno/ $DENO_DIR/",
    "go": "$CACHES/go-build/ $GOCACHE/ $GOPATH/pkg/ $GOMODCACHE/ $CACHES/golangci-lint/",
    "cargo": "$CARGO_HOME/registry/ $CARGO_HOME/git/ $CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate "
    "$CARGO_HOME/.global-cache",
    "java": "~/.m2/repository/ ~/.m2/wrapper/ $GRADLE_USER_HOME/caches/ $GRADLE_USER_HOME/wrapper/ "
    "$GRADLE_USER_HOME/native/ $GRADLE_USER_HOME/workers/ $GRADLE_USER_HOME/notifications/ $GRADLE_USER_HOME/.tmp/ "
    "$GRADLE_USER_HOME/jdks/",
    "ccache": "$CACHES/ccache/ $CCACHE_DIR/",
    "composer": "$CACHES/composer/",
    "dotnet": "~/.nuget/packages/ $XDG_DATA_HOME/NuGet/",
}
_ONLY_ON_MACOS = "~/Library/pnpm/store/"


def credentials(env: Mapping[str, str]) -> list[str]:
    """Where a variable has moved one, the usual place may still hold another."""
    templates = [*" ".join(_CREDENTIALS).split(), *env.get("KUBECONFIG", "").split(":")]
    return list(dict.fromkeys([*_filled(templates, env), *_filled(templates, {"HOME": env.get("HOME", "")})]))


def caches(env: Mapping[str, str], is_installed: Callable[[str], object], is_macos: bool) -> list[str]:
    """Only those of installed programs, since each is made if it is missing."""
    used = [places for programs, places in _CACHES.items() if any(map(is_installed, programs.split()))]
    usual = "~/Library/Caches" if is_macos else "$XDG_CACHE_HOME"
    if is_macos:
        used.append(_ONLY_ON_MACOS)
    return _filled(" ".join(used).replace("$CACHES", usual).split(), env)


def _filled(templates: Iterable[str], env: Mapping[str, str]) -> list[str]:
    defaults = {name: posixpath.join(env.get("HOME", ""), place).rstrip("/") for name, place in _DEFAULTS.items()}
    values = defaults | {name: value.partition(":")[0] for name, value in env.items() if value}
    found = []
    for template in templates:
        with suppress(KeyError, ValueError):
            found.append(Template(template.replace("~", "$HOME")).substitute(values))
    return [place for place in dict.fromkeys(found) if place.startswith("/")]
