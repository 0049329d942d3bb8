"""What an agent needs before other people depend on it."""
