"""Drawings and diffs as plain data: pure functions of what the planner returns."""
