"""What the model can call."""

from promptsteps.tools.builtin import Tools
from promptsteps.tools.results import clip

__all__ = ["Tools", "clip"]
