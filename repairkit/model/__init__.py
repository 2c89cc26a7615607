"""The statistical model: what is known, what is true and what is seen."""
