"""The home folder's dotfiles are hidden, but for what toolchains need. Every file here is made up."""

import os

import pytest
from support.toolchains import prepared, shell
from support.world import Place, Repo, boxes, script

from agent_queue.sandbox import self_test
from agent_queue.system import platform

pytestmark = pytest.mark.skipif(
    self_test.fault() is not None, reason="the sandbox does not hold on this machine"
)


def readable(repo, paths, **environment):
    """Return those that a confined agent can read."""
    repo.run(
        "".join(f"cat {path} >/dev/null 2>&1 && echo {path}\n" for path in paths) + "touch new",
        **environment,
    )
    return repo.task(1)["result"].split()


def test_only_toolchains_can_be_read_among_the_dotfiles(repo, home):
    hidden = [
        ".unheard-of",
        ".config/tool/login",
        ".local/share/fish/fish_history",
        ".cargo/credentials.toml",
    ]
    hidden += [".tool/login", "Library/Cookies/all", "dotfiles/zshrc", ".claude/history.jsonl"]
    shown = [
        ".cargo/config.toml",
        ".npmrc",
        ".pyenv/versions/3/lib/os.py",
        ".tool/lib/part",
        "notes/todo",
    ]
    Place(home).write(dict.fromkeys([*hidden, *shown], "")).path.joinpath(".zshrc").symlink_to(
        home / "dotfiles/zshrc"
    )
    script(home / ".tool/bin/tool", "true")
    repo.configured(sandbox="on").plan(boxes(1))
    found = readable(
        repo,
        [home / name for name in (*hidden, *shown)],
        PATH=f"{os.environ['PATH']}:{home}/.tool/bin",
    )
    assert found == [str(home / name) for name in shown]


def test_git_and_linked_programs_work_with_a_checkout_below_a_dot_folder(home):
    Place(home).write(
        {".mine/git": "[core]\nexcludesFile = ~/.mine/ignored\n", ".mine/ignored": "*.tmp\n"}
    )
    Place(home).write({".local/share/kit/lib/word": "works"}).git(
        "config", "--global", "include.path", ".mine/git"
    )
    (home / ".local/bin").mkdir()
    (home / ".local/bin/kit").symlink_to(
        script(home / ".local/share/kit/bin/kit", "cat ~/.local/share/kit/lib/word")
    )
    repo = Repo.create(home / ".projects/app").configured(sandbox="on")
    repo.plan(boxes(1))
    agent = "set -e; kit > new; git check-ignore a.tmp; git log -1 --format=%an; cat $AGENT_QUEUE_ROOT/README"
    repo.run(agent, PATH=f"{os.environ['PATH']}:{home}/.local/bin")
    assert (repo.landed("new"), repo.task(1)["result"].split()) == (
        "works",
        ["a.tmp", "Test", "start"],
    )


def test_a_link_that_an_agent_leaves_opens_nothing(repo, home):
    Place(home).write({".ssh/key": "", ".tool/login": ""})
    links = f"ln -s {home}/.ssh {home}/.tool {home}/.tool/login"
    check = f"! cat {home}/.ssh/key && ! cat {home}/.tool/login"
    repo.configured(sandbox="on", sandbox_allow=["~/open/"], check=check).plan(boxes(1))
    repo.run(f"{links} ~/open/ && touch new", PATH=f"{os.environ['PATH']}:{home}/open")
    assert repo.statuses() == ["completed"] and (home / "open/login").exists()


def test_the_checkouts_env_file_is_hidden_unless_it_is_copied(repo, home):
    repo.publish({".gitignore": ".env*\n", ".worktreeinclude": ".env.test\n"})
    repo.write({".env": "", "api/.env.production": ""})
    Place(home).write({".vault/test": ""})
    (repo.path / ".env.test").symlink_to(home / ".vault/test")
    repo.configured(sandbox="on").plan(boxes(1))
    assert readable(repo, [repo.path / ".env", repo.path / "api/.env.production", ".env.test"]) == [
        ".env.test"
    ]


def test_a_refused_dotfile_is_named_with_the_line_that_opens_it(repo, home):
    Place(home).write({".toolrc": ""})
    repo.write({".env": ""}).configured(sandbox="on", check=f"cat ~/.toolrc {repo.path}/.env").plan(
        boxes(1)
    )
    line = f'sandbox_allow: ["read:~/.toolrc", "read:{repo.path}/.env"]'
    assert line in repo.run("touch new", code=1).err
    repo.write({".agent-queue.yml": repo.read(".agent-queue.yml") + line}).run("exit 1")
    assert repo.statuses() == ["completed"]


PNPM_HOME = "Library/pnpm" if platform.is_macos() else ".local/share/pnpm"


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("npmrc", "store"), [("", f"{PNPM_HOME}/store"), ("store-dir=~/.mine\n", ".mine")]
)
def test_pnpm_uses_the_users_store_and_makes_none_in_the_worktree(repo, home, npmrc, store):
    Place(home).write({".npmrc": npmrc})
    repo.environment = prepared("pnpm-workspace", repo.path)
    repo.git("add", "--all")
    repo.configured(sandbox="on", check="true").plan(boxes(1))
    users = shell("pnpm store path", repo.path, repo.environment).stdout.strip()
    pinned = f"mkdir ~/{PNPM_HOME}/.tools/pnpm"  # where it installs the version that a project pins
    repo.run(
        f"pnpm add -w ./vendor/five.tgz && pnpm store path > store && ! ls -d .pnpm-store && {pinned}"
    )
    assert repo.landed("store") == users and users.startswith(str(home / store))
