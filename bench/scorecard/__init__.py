"""Gives simulated jobs to `why` through their files, and marks its answers. docs/simulator.md has the rules."""
