"""Runs one task on many agents, each in its own Git worktree."""
