"""Reaching a model and reading its replies. The SDK is slow to import, so it loads on first use."""

from promptsteps.model.endpoint import Endpoint, connect
from promptsteps.model.replies import blocks, final_text

MAX_STEPS = 20
MAX_TOKENS = 16_000  # Thinking counts against this, and the SDK wants streaming above 21,333.

__all__ = ["MAX_STEPS", "MAX_TOKENS", "Endpoint", "blocks", "connect", "final_text"]
