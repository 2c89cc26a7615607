"""Guarantees over the whole class of states."""
