"""The result of an assessment, its wording and its display."""
