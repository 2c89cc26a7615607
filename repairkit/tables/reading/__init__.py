"""A user's frame, read by the roles of its columns and checked."""

from repairkit.tables.reading.sample import Roles, Sample, read_sample

__all__ = ["Roles", "Sample", "read_sample"]
