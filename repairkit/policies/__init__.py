"""Policies: ways to spend a sampling budget."""

from repairkit.policies.base import Policy
from repairkit.policies.fixed_direct import FixedDirect

__all__ = [
    "FixedDirect",
    "Policy",
]
