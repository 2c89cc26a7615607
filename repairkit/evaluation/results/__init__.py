"""The table of a run: shown, compared, ranked, replayed and saved."""
