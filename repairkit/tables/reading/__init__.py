"""A user's frame, read by the roles of its columns and checked."""

from repairkit.tables.reading.roles import Roles, TableRoles
from repairkit.tables.reading.sample import Sample, read_sample

__all__ = ["Roles", "Sample", "TableRoles", "read_sample"]
