"""Which column of each table plays which part."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

_TABLES = ("observational", "experimental")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The parts that the columns of one table play."""

    treatment: Hashable
    outcome: Hashable
    covariates: tuple[Hashable, ...] = ()
    cluster: Hashable | None = None
    treated: Any = None
    strata: tuple[Hashable, ...] = ()
    #: A column or a float, or one of those for each arm.
    propensity: Any = None
    weights: Hashable | None = None
    assignment: Hashable | None = None
    #: The columns that define segments.
    by: tuple[Hashable, ...] = ()
    #: Another table's covariates, which describe this table's population if it has them.
    traits: tuple[Hashable, ...] = ()
    #: Which of "strata" and "weights" the table may lack.
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableRoles:
    """The roles in the log and in the experiment."""

    observational: Roles
    experimental: Roles

    @classmethod
    def checked(
        cls,
        *,
        treatment: Any,
        outcome: Any,
        covariates: Any = (),
        treated: Any = None,
        cluster: Any = None,
        strata: Any = None,
        propensity: Any = None,
        weights: Any = None,
        assignment: Any = None,
    ) -> Self:
        """Return the roles from the arguments of ``from_frames``, if none of them conflict."""
        if not isinstance(treated, Hashable):
            raise TypeError(f"treated must be one label; got {treated!r:.60}.")
        for chance in propensity.values() if isinstance(propensity, Mapping) else [propensity]:
            _one_name("propensity", chance, " or a float")
        log, experiment = (
            Roles(
                treatment=_one_name("treatment", treatment),
                outcome=_one_name("outcome", outcome),
                covariates=_names_of("covariate", _for_table("covariates", covariates, table)),
                cluster=_one_name("cluster", _for_table("cluster", cluster, table)),
                treated=treated,
                strata=_names_of("column of strata", strata),
                weights=_one_name("weights", _for_table("weights", weights, table)),
            )
            for table in _TABLES
        )
        optional = ("strata",) if isinstance(weights, Mapping) else ("strata", "weights")
        log = replace(log, optional=optional)
        assignment = _one_name("assignment", assignment)
        experiment = replace(experiment, propensity=propensity, assignment=assignment)
        _refuse_conflicts(log)
        _refuse_conflicts(experiment)
        return cls(log, experiment)

    def segmented(self, by: Any) -> Self:
        """Return the roles with the columns that define segments."""
        names = _names_of("column of by", by)
        log, experiment = (replace(at, by=names) for at in (self.observational, self.experimental))
        _refuse_conflicts(experiment)
        return type(self)(log, experiment)


def _names_of(noun: str, names: Any) -> tuple[Hashable, ...]:
    """Return distinct column names. One name needs no list."""
    if isinstance(names, Mapping):
        raise TypeError(f"Give each {noun} by name, alone or in a list; got {names!r:.60}.")
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        names = [] if names is None else [names]
    return tuple(dict.fromkeys(_one_name(f"each {noun}", name) for name in names))


def _one_name(role: str, name: Any, alternative: str = "") -> Hashable:
    if not isinstance(name, Hashable):
        raise TypeError(f"{role} must be the name of one column{alternative}; got {name!r:.60}.")
    return name


def _for_table(role: str, given: Any, table: str) -> Any:
    if not isinstance(given, Mapping):
        return given
    if not given.keys() <= set(_TABLES):
        raise ValueError(
            f"As a dict, {role} takes the keys 'observational' and 'experimental'; "
            f"got {list(given)!r:.80}."
        )
    return given.get(table)


def _refuse_conflicts(roles: Roles) -> None:
    adjusted = {
        "a covariate": roles.covariates,
        "among the strata": roles.strata,
        "in by": roles.by,
    }
    design = {"the weights": [roles.weights], "the propensity": [roles.propensity]}
    causes = {"the treatment": [roles.treatment], "the assignment": [roles.assignment]}
    conflicts: dict[str, Mapping[str, Any]] = {
        "outcome": {**causes, "the cluster": [roles.cluster], **adjusted, **design},
        "treatment": {**adjusted, **design},
        "assignment": {**adjusted, **design},
    }
    for role, others in conflicts.items():
        name = getattr(roles, role)
        for other, names in others.items():
            if name is not None and name in names:
                raise ValueError(f"Column {name!r} is the {role}, so it cannot also be {other}.")
