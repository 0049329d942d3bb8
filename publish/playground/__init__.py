"""The playground: what builds its page, and what runs in it."""
