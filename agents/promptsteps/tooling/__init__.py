"""What the `promptsteps` command does, besides running a lesson."""
