"""A sample's average effect in a named population."""

from repairkit.tables.standardising.effect import Effect, Scores, estimate_effect, plain_effect
from repairkit.tables.standardising.mix import differing_traits
from repairkit.tables.standardising.population import Population

__all__ = ["Effect", "Population", "Scores", "differing_traits", "estimate_effect", "plain_effect"]
