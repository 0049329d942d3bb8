"""What the model can call."""

from promptsteps.tools.builtin import Tools, clip

__all__ = ["Tools", "clip"]
