"""Gives simulated jobs to `why` through their files, and marks its answers. docs/internals/testing.md has the rules."""
