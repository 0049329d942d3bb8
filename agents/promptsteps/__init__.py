"""What the lesson scripts share. The public API is `__all__`; the rest is lesson plumbing."""

from promptsteps.errors import InputError, RunError
from promptsteps.model import connect
from promptsteps.tools import Tools

__all__ = ["InputError", "RunError", "Tools", "connect"]
