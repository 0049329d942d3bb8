"""The conversation, the loop and what plugs into it."""
