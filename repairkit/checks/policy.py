"""The contract of a policy, as a check."""

from collections.abc import Sequence

import numpy as np

from repairkit.checks.contract import (
    check_cases,
    checked_instance,
    checked_scenarios,
    must_work,
    pickled_copy,
    require,
)
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.rule_output import agree
from repairkit.model.scenario import Scenario
from repairkit.policies import Policy
from repairkit.validation import Array

_SCENARIOS = (
    Scenario(h=0.5, m=200, n=100, k=64),
    Scenario(c=-0.4, h=0.0, tau=1.0, zeta=0.05, m=48, n=20, k=32, bounds=Bounds.paper(0.1)),
)
_DRAWS, _LAW_DRAWS = 128, 2**16
#: The laws are compared at these quantiles, and may differ by this many standard errors.
_QUANTILES, _TOLERANCE = (0.01, 0.16, 0.5, 0.84, 0.99), 5.5
#: An effective count is a ratio of estimates, so only its median is held, loosely, to the cap.
_EFFECTIVE_SLACK = 1.5


def check_policy(
    policy: Policy | type[Policy], *, scenarios: Sequence[Scenario] | None = None
) -> None:
    """Test a policy against the contract that pipelines and the risk engine rely on.

    It must store its parameters untouched, clone and pickle; draw valid evidence of the size asked
    for, with the scenario's bounds and within its caps; and take all its randomness from the
    generator that it is given. Its ``from_points``, if it has one, must give the law of ``draw``.
    These are tests on simulated draws, and not proofs.

    Parameters
    ----------
    policy : Policy or subclass of Policy
        It is left unchanged.
    scenarios : list of Scenario, optional
        Where to test. By default two states with small budgets. The policy may refuse some with a
        ValueError, but not all.

    Raises
    ------
    ContractError
        At the first breach, saying what to fix.
    """
    template = checked_instance(policy, Policy)
    require(
        template.n_axes or type(template).from_points is Policy.from_points,
        template,
        "has from_points but no n_axes, so it would never be used. Set n_axes on the class.",
    )
    check_cases(template, checked_scenarios(scenarios, _SCENARIOS, Scenario), _try, _check_draws)


def _try(policy: Policy, scenario: Scenario) -> None:
    require(policy.fit(scenario) is policy, policy, "must return self from fit.")
    policy.draw(_DRAWS, np.random.default_rng(0))


def _statistics(evidence: Evidence) -> dict[str, Array]:
    fields = {
        "ĉ": evidence.observational_coef,
        "M": evidence.experimental_coef,
        "τ̂": evidence.observational_variance,
        "V̂": evidence.experimental_variance,
        "M − ĉ": evidence.experimental_coef - evidence.observational_coef,
        "V̂ − τ̂": evidence.variance_gap,
        "b": evidence.reference,
        **{name: getattr(evidence, name) for name in ("m", "n", "k", "dof")},
    }
    return {name: np.broadcast_to(values, evidence.shape) for name, values in fields.items()}


def _same(one: Evidence, other: Evidence) -> bool:
    return all(map(agree, _statistics(one).values(), _statistics(other).values()))


def _check_draws(policy: Policy, reused: Policy, scenario: Scenario) -> None:
    with must_work(policy, "to draw", "Return an Evidence with size valid draws, for any size."):
        policy.sample(random_state=0)
        evidence = policy.sample(_DRAWS, 0).replace()
        require(
            _same(policy.sample(_DRAWS, 0), evidence),
            policy,
            "draws differently twice from one seed. Take all randomness from the rng argument.",
        )
        require(
            not _same(policy.sample(_DRAWS, 1), evidence),
            policy,
            "draws the same from two seeds. Use the rng argument, and no seed of its own.",
        )
        require(
            _same(reused.fit(scenario).sample(_DRAWS, 0), evidence),
            policy,
            "draws differently after an earlier fit. Keep nothing from an earlier scenario_.",
        )
        require(
            _same(pickled_copy(policy).sample(_DRAWS, 0), evidence),
            policy,
            "draws differently once it is pickled. __getstate__ must keep all that it uses.",
        )
    _check_budget(policy, evidence, scenario)
    if policy.integrable:
        _check_points(policy, scenario)


def _check_budget(policy: Policy, evidence: Evidence, scenario: Scenario) -> None:
    require(
        evidence.bounds == scenario.bounds,
        policy,
        f"gives evidence with {evidence.bounds}. Pass bounds=self.scenario_.bounds.",
    )
    for name in "mnk":
        counts, cap = getattr(evidence, name), getattr(scenario, name)
        is_effective = not evidence.adaptive and np.ndim(counts) and np.any(counts % 1)
        used = np.median(counts) / _EFFECTIVE_SLACK if is_effective else np.max(counts)
        require(
            used <= cap * (1 + 1e-9),
            policy,
            f"reaches {name}={np.max(counts):g} where the cap is {cap}. Stay within the "
            "scenario's counts in every draw.",
        )
    require(
        evidence.budget == evidence[0].budget == evidence[-1].budget == evidence[1:9].budget,
        policy,
        "has counts that differ between draws, and no nominal ones. Pass budget=(m, n, k) to "
        "Evidence, and adaptive=True if the counts depend on the data.",
    )


def _check_points(policy: Policy, scenario: Scenario) -> None:
    rng = np.random.default_rng(0)
    points = rng.standard_normal((policy.n_axes, _LAW_DRAWS))
    advice = "Return (evidence, log_weight), with one draw for each column of the points."
    with must_work(policy, "in from_points", advice):
        evidence, log_weight = policy.from_points(points.copy())
        require(evidence.shape == (_LAW_DRAWS,), policy, f"gives the wrong shape. {advice}")
        weights = np.exp(np.broadcast_to(log_weight, evidence.shape))
        require(
            _same(policy.from_points(points[:, :8].copy())[0], evidence[:8]),
            policy,
            "maps the same point to different evidence. In from_points each draw must be a "
            "function of its own column alone.",
        )
    with must_work(policy, "in landmarks", "Return finite points, one in each column."):
        landmarks = policy.landmarks()
        require(
            landmarks.ndim == 2
            and len(landmarks) == policy.n_axes
            and np.isfinite(landmarks).all(),
            policy,
            f"gives landmarks of shape {landmarks.shape}. Return n_axes rows of finite numbers.",
        )
    _check_budget(policy, evidence, scenario)
    require(
        abs(weights.mean() - 1) <= _TOLERANCE * weights.std() / _LAW_DRAWS**0.5 + 1e-6,
        policy,
        f"has weights that average {weights.mean():.4g} in from_points. Add the constant that "
        "makes exp(log_weight) average 1 over standard normal points.",
    )
    sample = policy.sample(_LAW_DRAWS, rng)
    require(
        sample.adaptive == evidence.adaptive,
        policy,
        "marks evidence as adaptive in only one of draw and from_points. Make them agree.",
    )
    mapped = _statistics(evidence)
    for name, drawn in _statistics(sample).items():
        for limit in np.quantile([drawn, mapped[name]], _QUANTILES):
            # A count that is constant must not fail on its last digit.
            reach = limit + 1e-12 * abs(limit)
            direct, weighted = drawn <= reach, weights * (mapped[name] <= reach)
            error = np.sqrt((direct.var() + weighted.var()) / _LAW_DRAWS)
            require(
                abs(direct.mean() - weighted.mean()) <= _TOLERANCE * error + 1e-6,
                policy,
                f"gives {name} ≤ {limit:.4g} a probability of {direct.mean():.3f} in draw and "
                f"{weighted.mean():.3f} in from_points. Make them agree, or remove from_points.",
            )
