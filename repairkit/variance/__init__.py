"""The variance identity: its check, its interval and its posterior."""
