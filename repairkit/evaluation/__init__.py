"""Pipelines compared over grids."""
