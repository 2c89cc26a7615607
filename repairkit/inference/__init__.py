"""Intervals for the effect and for the gain, and the verdicts that follow."""
