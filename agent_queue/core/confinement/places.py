"""Lists where credentials and package caches usually are, as templates over the environment."""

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

# These stay hidden even inside a folder that is opened, and wherever a variable has moved them.
_CREDENTIALS = (
    "~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $XDG_DATA_HOME/keyrings",
    "~/.aws $AWS_SHARED_CREDENTIALS_FILE ~/.azure $XDG_CONFIG_HOME/gcloud",
    "$GOOGLE_APPLICATION_CREDENTIALS ~/.boto",
    "$CLOUDSDK_CONFIG ~/.kube ~/.docker/config.json $XDG_CONFIG_HOME/containers/auth.json",
    "~/.vault-token ~/.oci ~/.fly",
    "~/.terraform.d/credentials.tfrc.json ~/.terraformrc $XDG_CONFIG_HOME/doctl",
    "$XDG_CONFIG_HOME/rclone ~/.s3cfg",
    "~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache",
    "$XDG_CACHE_HOME/git/credential",
    "~/.gcm ~/.netrc $NETRC $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub",
    "$XDG_CONFIG_HOME/glab-cli",
    "$XDG_CONFIG_HOME/tea $XDG_CONFIG_HOME/github-copilot ~/.pgpass $PGPASSFILE ~/.my.cnf",
    "~/.pypirc $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.gem/credentials",
    "$XDG_DATA_HOME/uv/credentials $XDG_DATA_HOME/gem/credentials $PGSERVICEFILE",
    "$MYSQL_TEST_LOGIN_FILE",
    "$DOCKER_CONFIG/config.json $PASSWORD_STORE_DIR $SOPS_AGE_KEY_FILE $AZURE_CONFIG_DIR",
    "$CLAUDE_CONFIG_DIR/ide",
    "~/.bash_history ~/.zsh_history ~/.mozilla $XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium",
    # Each agent CLI is given its own login back.
    "$CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json $CURSOR_CONFIG_DIR/auth.json",
    *(
        f"$GEMINI_CLI_HOME/.gemini/{name}"
        for name in ("oauth_creds.json", "gemini-credentials.json", ".env")
    ),
    "$XDG_DATA_HOME/opencode/auth.json $COPILOT_HOME/config.json ~/.aider/oauth-keys.env",
    "$XDG_CONFIG_HOME/cursor",
)

_READABLE_LOGINS = (
    "~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml ~/.bunfig.toml $XDG_CONFIG_HOME/pnpm/rc",
    "~/.bundle/config",
    "~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf $PIP_CONFIG_FILE",
    "$XDG_CONFIG_HOME/uv/uv.toml ~/.condarc",
    "$XDG_CONFIG_HOME/pypoetry/auth.toml ~/.m2/settings.xml $GRADLE_USER_HOME/gradle.properties",
    "~/.composer/auth.json $XDG_CONFIG_HOME/composer/auth.json ~/.nuget/NuGet/NuGet.Config",
    "~/.gitconfig $XDG_CONFIG_HOME/git/config $CLAUDE_CONFIG_DIR/.credentials.json",
    "$CLAUDE_CONFIG_DIR/settings.json",
    "$CODEX_HOME/auth.json $GEMINI_CLI_HOME/.gemini/oauth_creds.json $GEMINI_CLI_HOME/.gemini/.env",
    "$XDG_DATA_HOME/opencode/auth.json $COPILOT_HOME/config.json ~/.aider/oauth-keys.env",
    "~/.aider.conf.yml",
    "$CURSOR_CONFIG_DIR/auth.json $XDG_CONFIG_HOME/cursor/auth.json",
)

# By the programs that use them. A name with a closing slash is a folder. $CACHES is the platform's
# usual one.
_CACHES = {
    "python3 pip": "$CACHES/pip/ $PIP_CACHE_DIR/ $CACHES/virtualenv/ $XDG_DATA_HOME/virtualenv/",
    # `uvx` opens two files beside the installed tools, which must themselves stay read-only.
    "uv": (
        "$XDG_CACHE_HOME/uv/ $UV_CACHE_DIR/ $XDG_DATA_HOME/uv/python/.lock "
        "$UV_PYTHON_INSTALL_DIR/.lock $XDG_DATA_HOME/uv/tools/.lock $UV_TOOL_DIR/.lock "
        "$XDG_DATA_HOME/uv/tools/.gitignore $UV_TOOL_DIR/.gitignore"
    ),
    "poetry": "$CACHES/pypoetry/ $POETRY_CACHE_DIR/",
    "pdm": "$CACHES/pdm/ $XDG_STATE_HOME/pdm/",
    "pipenv": "$CACHES/pipenv/",
    "pre-commit": "$XDG_CACHE_HOME/pre-commit/ $PRE_COMMIT_HOME/",
    "npm": (
        "~/.npm/ $npm_config_cache/ $NPM_CONFIG_CACHE/ $CACHES/node-gyp/ $XDG_CACHE_HOME/node/ "
        "$COREPACK_HOME/"
    ),
    "pnpm corepack": (
        "$PNPM_HOME/store/ $PNPM_HOME/.tools/ $PNPM_HOME/package-manager-store/ $CACHES/pnpm/ "
        "$XDG_STATE_HOME/pnpm/"
    ),
    "yarn corepack": (
        "$CACHES/yarn/ $CACHES/Yarn/ ~/.yarn/berry/ $YARN_CACHE_FOLDER/ $YARN_GLOBAL_FOLDER/ "
        "$XDG_DATA_HOME/yarn/berry/"
    ),
    "bun": "~/.bun/install/cache/ $XDG_CACHE_HOME/.bun/ $BUN_INSTALL_CACHE_DIR/",
    "deno": "$CACHES/deno/ $DENO_DIR/",
    "go": (
        "$CACHES/go-build/ $GOCACHE/ $GOPATH/pkg/ $GOMODCACHE/ $CACHES/golangci-lint/ "
        "$GOLANGCI_LINT_CACHE/ $CACHES/staticcheck/ $STATICCHECK_CACHE/"
    ),
    "cargo": (
        "$CARGO_HOME/registry/ $CARGO_HOME/git/ $CARGO_HOME/.package-cache "
        "$CARGO_HOME/.package-cache-mutate $CARGO_HOME/.global-cache"
    ),
    "java mvn gradle": (
        "~/.m2/repository/ ~/.m2/wrapper/ $GRADLE_USER_HOME/caches/ $GRADLE_USER_HOME/wrapper/ "
        "$GRADLE_USER_HOME/native/ $GRADLE_USER_HOME/workers/ $GRADLE_USER_HOME/notifications/ "
        "$GRADLE_USER_HOME/.tmp/ $GRADLE_USER_HOME/jdks/"
    ),
    "ccache": "$CACHES/ccache/ $CCACHE_DIR/",
    "composer": "$CACHES/composer/",
    "dotnet": "~/.nuget/packages/ $XDG_DATA_HOME/NuGet/",
}
_PNPM_SETTINGS = (
    "$NPM_CONFIG_USERCONFIG ~/.npmrc $XDG_CONFIG_HOME/pnpm/rc $XDG_CONFIG_HOME/pnpm/config.yaml "
    "~/Library/Preferences/pnpm/rc ~/Library/Preferences/pnpm/config.yaml"
)


def credentials(env: Mapping[str, str]) -> list[str]:
    """Return the files and folders with credentials, which are hidden from sandboxed commands.

    Where a variable has moved one, the usual place is listed too, since it may hold another.
    """
    templates = [*" ".join(_CREDENTIALS).split(), *env.get("KUBECONFIG", "").split(":")]
    moved = filled(templates, env)
    usual = filled(templates, {"HOME": env.get("HOME", "")})
    return list(dict.fromkeys(moved + usual))


def readable_logins(env: Mapping[str, str]) -> list[str]:
    """Return the files with credentials that stay readable, as installs or agents need them."""
    return filled(" ".join(_READABLE_LOGINS).split(), env)


def caches(
    env: Mapping[str, str], is_installed: Callable[[str], object], is_macos: bool
) -> list[str]:
    """Return the package caches of the installed programs.

    Those of other programs are left out, since each cache is made if it is missing.
    """
    used = [
        places for programs, places in _CACHES.items() if any(map(is_installed, programs.split()))
    ]
    templates = []
    for usual in _cache_folders(env, is_macos):
        templates += " ".join(used).replace("$CACHES", usual).split()
    return filled(templates, {**env, "PNPM_HOME": pnpm_home(env, is_macos)})


def _cache_folders(env: Mapping[str, str], is_macos: bool) -> list[str]:
    """Return the platform's usual folders for caches."""
    if not is_macos:
        return ["$XDG_CACHE_HOME"]
    if env.get("XDG_CACHE_HOME"):  # On macOS, Poetry follows this variable, and Go does not.
        return ["~/Library/Caches", "$XDG_CACHE_HOME"]
    return ["~/Library/Caches"]


def pnpm_home(env: Mapping[str, str], is_macos: bool) -> str:
    """Return the folder in which pnpm keeps its store, or "" if it is not known."""
    usual = "$XDG_DATA_HOME/pnpm"
    if is_macos and not env.get("XDG_DATA_HOME"):
        usual = "~/Library/pnpm"
    return next(iter(filled(["$PNPM_HOME", usual], env)), "")


def pnpm_settings(env: Mapping[str, str]) -> list[str]:
    """Return the files from which pnpm may read the user's settings."""
    return filled(_PNPM_SETTINGS.split(), env)


def filled(templates: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """Return the absolute paths that the templates come to, less any with an unset variable."""
    defaults = {
        name: posixpath.join(env.get("HOME", ""), place).rstrip("/")
        for name, place in _DEFAULTS.items()
    }
    values = defaults | {name: value.partition(":")[0] for name, value in env.items() if value}
    found = []
    for template in templates:
        with suppress(KeyError, ValueError):
            found.append(Template(template.replace("~", "$HOME")).substitute(values))
    return [place for place in dict.fromkeys(found) if place.startswith("/")]
