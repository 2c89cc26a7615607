"""How an allowance η reaches a learner."""

from repairkit.composite import Composite
from repairkit.learners.base import Learner


def allowance_holders(learner: Learner) -> list[Learner]:
    """Return the outermost learners that have an ``eta``. Each decides what its own parts get.

    A default part on the way is filled in, so that it can keep what it is given.
    """
    params = learner.get_params(deep=False)
    if "eta" in params:
        return [learner]
    holders = []
    for name, value in params.items():
        if value is None and isinstance(learner, Composite) and name in learner.parts:
            value = learner.default_part(name)
            learner.set_params(**{name: value})
        for member in value if isinstance(value, list | tuple) else [value]:
            if isinstance(member, Learner):
                holders += allowance_holders(member)
    return holders


def give_allowance(learner: Learner, eta: float, *, overwrite: bool = True) -> None:
    """Set the ``eta`` of a learner's `allowance_holders`, in place.

    A sweep over η overwrites. Whoever only offers a default leaves alone an ``eta`` that is set.
    """
    for holder in allowance_holders(learner):
        if overwrite or holder.eta is None:
            holder.eta = eta
