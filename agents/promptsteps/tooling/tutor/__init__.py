"""The commands `diff`, `practice`, `check`, `hint` and `solution`."""
