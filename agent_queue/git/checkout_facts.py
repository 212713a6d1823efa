"""What a checkout's files usually tell at once, and git is asked for otherwise."""

import os

from agent_queue.git.discovery import Checkout, checkout_at, uses_reftable


def branch_of(checkout: Checkout) -> str | None:
    """Return the branch that is checked out, or None if HEAD is detached."""
    if uses_reftable(checkout.common_dir):  # its HEAD file is a placeholder
        from agent_queue.git.command import Git

        return Git(checkout.top).current_branch()
    head = os.fsdecode((checkout.git_dir / "HEAD").read_bytes()).strip()
    if not head.startswith("ref:"):
        return None
    return head.removeprefix("ref: refs/heads/")


def main_checkout(checkout: Checkout) -> Checkout:
    """Return the main checkout of the repository that this checkout belongs to."""
    if not checkout.linked:
        return checkout

    common = checkout.common_dir
    for top in (common.parent, *checkout.top.parents):
        main = checkout_at(top)
        if main and main.git_dir == common:
            return main

    from agent_queue.git.command import Git

    # A submodule names its checkout in its config. A bare repository has none, and stands in.
    named = Git(checkout.top).attempt("config", "--file", str(common / "config"), "core.worktree")
    return Checkout((common / named.out).resolve(), common, common)
