"""The user's files: where a path leads, walking and searching a tree, diffs and secrets."""
