"""What every component owes: to be built, cloned and pickled, and to use no hidden randomness."""

import inspect
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, TypeVar

import cloudpickle
from sklearn.base import clone

from repairkit.fingerprint import Fingerprint
from repairkit.model.base_scenario import BaseScenario
from repairkit.risk.hidden_randomness import global_random_states
from repairkit.validation import check_type

S = TypeVar("S", bound=BaseScenario)
Case = TypeVar("Case")


class ContractError(AssertionError):
    """A learner, an assessor or a policy breaks its contract. The message says what to fix."""


def require(condition: Any, component: Any, problem: str) -> None:
    """Raise `ContractError` in the component's name, unless the condition holds."""
    if not condition:
        raise ContractError(f"{type(component).__name__} {problem}")


@contextmanager
def must_work(component: Any, step: str, advice: str) -> Iterator[None]:
    """Turn any error in a step into a `ContractError` with advice."""
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        name = (component if isinstance(component, type) else type(component)).__name__
        raise ContractError(
            f"{name} fails {step} ({type(error).__name__}: {error}). {advice}"
        ) from error


def check_cases(
    template: Any,
    cases: Iterable[Case],
    attempt: Callable[[Any, Case], object],
    check: Callable[[Any, Any, Case], None],
    configure: Callable[[Any, Case], None] = lambda component, case: None,
) -> None:
    """Check a new clone in each case, beside one that is reused throughout.

    A component may refuse some cases in ``attempt``, with a ValueError, but not all of them.
    """
    advice = (
        "It may use only its parameters and its arguments, and refuses with a ValueError. The "
        "fields of one data set are scalars, so do not index them or take their len."
    )
    reused, refusals, is_checked = clone(template), [], False
    for case in cases:
        fresh = clone(template)
        configure(fresh, case)
        reused.set_params(**clone(fresh).get_params(deep=False))
        with _leaving_no_trace(fresh), must_work(fresh, "when it is run", advice):
            try:
                attempt(fresh, case)
            except ValueError as refusal:
                refusals.append(refusal)
                continue
            check(fresh, reused, case)
            is_checked = True
    if not is_checked:
        raise ContractError(
            f"{type(template).__name__} refuses every scenario that was tried ({refusals[0]}). Fix "
            "that error, or pass scenarios= that it takes."
        ) from refusals[0]


def checked_scenarios(given: Any, default: Sequence[S], kind: type = BaseScenario) -> Sequence[S]:
    """Return the user's scenarios, or else the default ones."""
    if given is None:
        return default
    if not (isinstance(given, Sequence) and given):
        raise TypeError(f"scenarios must be a list of at least one Scenario; got {given!r}.")
    for scenario in given:
        check_type("Each of scenarios", scenario, kind)
    return given


def checked_instance(component: Any, kind: type) -> Any:
    """Return a clone of an instance, or a class's default instance, if it is a sound estimator."""
    if isinstance(component, type) and issubclass(component, kind):
        advice = "Write the method that it lacks, or pass an instance with its arguments."
        with must_work(component, "to be built without arguments", advice):
            component = component()
    check_type(kind.__name__.lower(), component, kind)
    _check_constructor(component)
    with must_work(component, "to be cloned", "Its parameters must survive copy.deepcopy."):
        copied = clone(component)
    lost = [name for name in vars(component).keys() - vars(copied) if not name.endswith("_")]
    require(
        not lost,
        component,
        f"loses {', '.join(sorted(lost))} when cloned. Make it an argument of __init__ or a class "
        "attribute; what fit learns has a name that ends in an underscore.",
    )
    return copied


def _check_constructor(component: Any) -> None:
    kind = type(component)
    arguments = inspect.signature(kind).parameters
    require(
        all(
            each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in arguments.values()
        ),
        component,
        "takes *args or **kwargs, which get_params cannot see. Name each parameter in __init__.",
    )
    advice = "__init__ must only store each argument under its own name; use and check it later."
    markers = [{name: SimpleNamespace(copy=at) for name in arguments} for at in range(2)]
    with must_work(component, "to store arbitrary arguments", advice):
        one, other = (kind(**each) for each in markers)
    for name, marker in markers[0].items():
        require(
            getattr(one, name, None) is marker, one, f"does not store {name} as given. {advice}"
        )
    for name in vars(one).keys() - arguments:
        require(
            _digest(vars(one)[name]) == _digest(vars(other).get(name)),
            one,
            f"computes {name} in __init__, so set_params would leave it stale. {advice}",
        )


def pickled_copy(component: Any) -> Any:
    """Return a component after a trip through pickle, or itself if only cloudpickle can send it."""
    advice = "Workers need a copy, so keep no lock, open file or generator in it."
    with must_work(component, "to be pickled", advice):
        try:
            data = pickle.dumps(component)
        except (pickle.PicklingError, AttributeError):
            # Lambdas and local classes. Loading those here would overwrite the class's methods.
            cloudpickle.dumps(component)
            return component
        return pickle.loads(data)


@contextmanager
def _leaving_no_trace(component: Any) -> Iterator[None]:
    """Require that a block changes neither the parameters nor a global random state."""
    state = global_random_states()
    params = {name: _digest(value) for name, value in component.get_params(deep=False).items()}
    try:
        yield
    finally:
        # This comes first, because it explains whatever else went wrong.
        require(
            global_random_states() == state,
            component,
            "uses a global random state, so no seed can repeat its results. A policy draws from "
            "the rng that it is given, and a rule from evidence.random_normal().",
        )
        for name, value in component.get_params(deep=False).items():
            require(
                _digest(value) == params[name],
                component,
                f"changes its parameter {name} while it runs. Keep the new value as {name}_.",
            )


def _digest(value: Any) -> Hashable:
    return Fingerprint(value).key
