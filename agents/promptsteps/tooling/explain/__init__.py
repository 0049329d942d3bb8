"""The command `explain`: what other agents do with a repository's instruction files."""
