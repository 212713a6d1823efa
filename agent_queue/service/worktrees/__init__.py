"""The worktrees that we make."""
