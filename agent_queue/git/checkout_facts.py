"""What a checkout's files usually tell at once, and git is asked for otherwise."""

import os

from agent_queue.git.discovery import Checkout, checkout_at, uses_reftable


def branch_of(checkout: Checkout) -> str | None:
    if uses_reftable(checkout.common_dir):  # its HEAD file is a placeholder
        from agent_queue.git.command import Git

        return Git(checkout.top).current_branch()
    head = os.fsdecode((checkout.git_dir / "HEAD").read_bytes()).strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else None


def main_checkout(checkout: Checkout) -> Checkout:
    if not checkout.linked:
        return checkout
    common = checkout.common_dir
    for top in (common.parent, *checkout.top.parents):
        if (main := checkout_at(top)) and main.git_dir == common:
            return main
    # A submodule names its checkout in its configuration. A bare repository has none, and stands in for it.
    from agent_queue.git.command import Git

    named = (
        Git(checkout.top).attempt("config", "--file", str(common / "config"), "core.worktree").out
    )
    return Checkout((common / named).resolve(), common, common)
