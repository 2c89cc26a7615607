"""The statistical model: what is known, what is true, what is seen, and what follows from it."""
