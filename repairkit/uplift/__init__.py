"""Repairing a fitted model of who responds to a treatment, and judging the repair."""
