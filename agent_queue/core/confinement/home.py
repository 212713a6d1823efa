"""Lists the dotfiles at home that a sandboxed command may read. All the rest are hidden."""

import posixpath
from collections.abc import Iterable, Mapping

from agent_queue.core.confinement import places

# Folders that hold a place for each program, and so are never opened whole.
_SHARED = (
    "~ ~/.cache ~/.config ~/.local ~/.local/share ~/.local/state",
    "~/Library ~/Library/Caches ~/Library/Preferences ~/Library/Logs ~/Library/Containers",
    "$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME",
)
_SUPPORT = "~/Library/Application Support"
_LIKE_DOTFILES = (
    "$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME $ZDOTDIR $HISTFILE ~/Library "
    "~/snap"
)

# $CONFIG, $DATA and $CACHES each stand for the XDG folder, and for macOS's equivalent.
_TOOLCHAINS = {
    "any": (
        "~/.local/bin ~/.local/lib ~/.local/lib64 ~/.local/libexec ~/.local/include ~/.local/opt "
        "~/.nix-profile ~/.linuxbrew ~/.asdf ~/.asdfrc ~/.tool-versions ~/.mise.toml $CONFIG/mise "
        "$DATA/mise $XDG_STATE_HOME/mise $CACHES/mise ~/.proto ~/.prototools ~/.pixi "
        "$CACHES/rattler ~/.editorconfig ~/.ignore ~/.rgignore ~/.terminfo ~/.fonts $DATA/fonts "
        "$CONFIG/fontconfig $CACHES/fontconfig $XDG_STATE_HOME/nix"
    ),
    "git": (
        "~/.gitconfig $XDG_CONFIG_HOME/git ~/.gitignore ~/.gitattributes $CONFIG/husky ~/.huskyrc"
    ),
    "python": (
        "~/.pyenv ~/.python-version $DATA/uv $CONFIG/uv ~/.pip $CONFIG/pip ~/.pydistutils.cfg "
        "$DATA/pipx ~/.local/pipx $CONFIG/pypoetry $DATA/pypoetry ~/.poetry $CONFIG/pdm $DATA/pdm "
        "$CONFIG/hatch $DATA/hatch ~/.rye ~/.venv ~/.venvs ~/.virtualenvs $DATA/virtualenvs "
        "~/.conda ~/.condarc $CONFIG/conda ~/.mambarc ~/.mamba $DATA/mamba $CONFIG/ruff "
        "$CONFIG/mypy ~/.mypy.ini $CONFIG/black ~/.pylintrc $CONFIG/pycodestyle ~/.isort.cfg "
        "$CONFIG/virtualenv ~/.miniconda ~/.miniconda3 ~/.miniforge3 ~/.anaconda3 ~/.micromamba "
        "~/Library/Python"
    ),
    "node": (
        "~/.nvm $CONFIG/nvm ~/.nvmrc ~/.node-version ~/.nodenv ~/.volta ~/.fnm $DATA/fnm ~/.n "
        "~/.npmrc ~/.npm-global ~/.npm-packages ~/.node-gyp ~/.node_modules $DATA/pnpm "
        "$CONFIG/pnpm ~/Library/pnpm ~/.yarn ~/.yarnrc ~/.yarnrc.yml $CONFIG/yarn $DATA/yarn "
        "~/.bun ~/.bunfig.toml $CONFIG/.bunfig.toml ~/.deno ~/.browserslistrc ~/.prettierrc "
        "~/.eslintrc ~/.eslintrc.json ~/.eslintrc.js ~/.babelrc"
    ),
    "browsers": (
        "$CACHES/ms-playwright $CACHES/puppeteer $CACHES/Cypress $CACHES/selenium $CACHES/electron"
    ),
    "rust": "~/.cargo ~/.rustup ~/.rustfmt.toml $CONFIG/rustfmt ~/.clippy.toml $CONFIG/sccache",
    "go": "$CONFIG/go ~/.go ~/.goenv ~/.gvm",
    "jvm": (
        "~/.m2 ~/.mavenrc ~/.gradle ~/.sdkman ~/.jenv ~/.jdks ~/.ivy2 ~/.sbt $CACHES/coursier "
        "$DATA/coursier ~/.konan ~/Library/Java ~/Library/Android"
    ),
    "ruby": (
        "~/.rbenv ~/.rvm ~/.rubies ~/.ruby-version ~/.gem ~/.gemrc $DATA/gem ~/.bundle ~/.rspec "
        "~/.rubocop.yml"
    ),
    "others": (
        "~/.dotnet ~/.nuget ~/.composer $CONFIG/composer ~/.phpenv ~/.ghcup ~/.cabal ~/.stack "
        "~/.opam ~/.mix ~/.hex/packages ~/.pub-cache ~/.julia ~/.juliaup ~/.elan ~/.nimble "
        "~/.choosenim ~/.swiftpm ~/.swiftly ~/.conan2/p ~/.ccache $CONFIG/ccache ~/.cmake "
        "~/.clang-format ~/.bazelrc $CACHES/bazelisk ~/.tfenv ~/Library/Developer"
    ),
    # Programs on macOS look for certificates and their model's login through the keychain's files.
    "macos": (
        "~/Library/Keychains ~/Library/Preferences/.GlobalPreferences.plist ~/.CFUserTextEncoding"
    ),
}
_ON_MACOS = {
    "$CONFIG": ("$XDG_CONFIG_HOME", _SUPPORT, "~/Library/Preferences"),
    "$DATA": ("$XDG_DATA_HOME", _SUPPORT),
    "$CACHES": ("$XDG_CACHE_HOME", "~/Library/Caches"),
}
# Each names a toolchain, its settings or certificates. Some hold a list.
_VARIABLES = (
    "PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX CONDA_ROOT MAMBA_ROOT_PREFIX WORKON_HOME PYTHONPATH "
    "PYTHONUSERBASE PIPX_HOME PIP_CONFIG_FILE PIP_FIND_LINKS PIP_CERT UV_CONFIG_FILE "
    "UV_PYTHON_INSTALL_DIR UV_TOOL_DIR POETRY_HOME NVM_DIR FNM_DIR VOLTA_HOME N_PREFIX NODE_PATH "
    "PNPM_HOME BUN_INSTALL DENO_INSTALL NPM_CONFIG_USERCONFIG NPM_CONFIG_PREFIX "
    "npm_config_userconfig PLAYWRIGHT_BROWSERS_PATH CARGO_HOME RUSTUP_HOME GOROOT GOPATH GOENV "
    "JAVA_HOME M2_HOME GRADLE_USER_HOME SDKMAN_DIR ANDROID_HOME GEM_HOME GEM_PATH RBENV_ROOT "
    "DOTNET_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR LD_LIBRARY_PATH PKG_CONFIG_PATH "
    "GIT_CONFIG_GLOBAL GIT_EXEC_PATH GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE "
    "CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS RIPGREP_CONFIG_PATH"
)
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "share", "versions", "pyvenv.cfg")


def hidden(env: Mapping[str, str], names_in_home: Iterable[str]) -> list[str]:
    """Return the home folder's dotfiles, and the places that serve as such."""
    dotfiles = [
        posixpath.join(env.get("HOME", "/"), name) for name in names_in_home if name.startswith(".")
    ]
    return [*dotfiles, *places.filled(_LIKE_DOTFILES.split(), env)]


def shared_folders(env: Mapping[str, str]) -> list[str]:
    """Return the folders that hold a place for each program, and so are never opened whole."""
    return places.filled([*" ".join(_SHARED).split(), _SUPPORT], env)


def toolchains(env: Mapping[str, str]) -> list[str]:
    """Return where toolchains and their settings may be."""
    templates: list[str] = []
    for template in " ".join(_TOOLCHAINS.values()).split():
        first, _, rest = template.partition("/")
        templates += [f"{folder}/{rest}" for folder in _ON_MACOS.get(first, [first])]

    named = []
    for name in _VARIABLES.split():
        named += [path for path in env.get(name, "").split(":") if path.startswith("/")]
    return [*places.filled(templates, env), *named]


def installed_with(folder: str) -> list[str]:
    """Return the paths that the programs in a folder need in order to run.

    The folder's parent is not given as a whole, since it may hold their user's login too.
    """
    packages, is_package, _ = folder.partition("/node_modules/")
    if is_package:
        return [f"{packages}/node_modules"]
    parent, name = posixpath.split(folder)
    if name in ("bin", "sbin", "shims"):
        return [folder, *(posixpath.join(parent, each) for each in _BESIDE_PROGRAMS)]
    return [folder]
