"""Lesson s13: measuring a prompt by asking the agent test questions and scoring its answers."""
