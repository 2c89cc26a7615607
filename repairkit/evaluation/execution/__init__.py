"""Jobs computed here or in workers, and kept in a cache."""
