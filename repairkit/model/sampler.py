"""What scenarios and policies share: a way to draw evidence, and perhaps a map from points."""

from typing import Any, ClassVar

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.validation import Array, Values


class Sampler:
    """A source of simulated evidence.

    Attributes
    ----------
    n_axes : int, default=0
        The number of coordinates that `from_points` takes, if the class offers it.
    """

    n_axes = 0
    #: The class's `from_points` and ``tilting``, and the drawing methods whose law they have.
    _maps: ClassVar[tuple[Any, Any]] = None, None
    _mapped_methods: ClassVar[tuple[Any, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        """Keep a subclass that changes the law in one method from inheriting the old law."""
        super().__init_subclass__(**options)
        from_points = None if cls.from_points is Sampler.from_points else cls.from_points
        if cls._maps[0] not in (None, from_points) and cls.draw in cls._mapped_methods:
            setattr(cls, "draw", Sampler.draw)  # noqa: B010
        maps = from_points, getattr(cls, "tilting", None)
        if maps != cls._maps:
            cls._maps, cls._mapped_methods = maps, cls._drawing_methods()

    @classmethod
    def _drawing_methods(cls) -> tuple[Any, ...]:
        return cls.draw, getattr(cls, "sample", None)

    @property
    def integrable(self) -> bool:
        """Whether `from_points` is offered, and no subclass has since changed how it draws."""
        return self.n_axes > 0 and self._mapped_methods == self._drawing_methods()

    @property
    def tiltable(self) -> bool:
        """Whether ``tilting`` is offered, and no subclass has since changed how it draws."""
        return hasattr(self, "tilting") and self._mapped_methods == self._drawing_methods()

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        """Return the evidence of ``size`` independent experiments.

        A class whose `from_points` is exact, with a log weight of 0, need not write it. A subclass
        that replaces `from_points` does not inherit its parent's.
        """
        evidence, log_weight = self.from_points(rng.standard_normal((self.n_axes, size)))
        if np.any(log_weight):
            raise ValueError(
                f"{type(self).__name__} has a from_points of its own that weights its points, so "
                "it must write draw too, with the same law."
            )
        return evidence

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        """Map points to evidence, which lets the risk engine integrate and not sample.

        Parameters
        ----------
        points : ndarray of shape (n_axes, size)
            Any real coordinates. The first axes should be those that matter most to rules.

        Returns
        -------
        evidence : Evidence
            One draw for each point.
        log_weight : float or ndarray
            The log importance weight that makes standard normal points give the law of `draw`.
            It is 0 for an exact map, and −inf at a point that stands for no possible data.
        """
        raise NotImplementedError(f"{type(self).__name__} must write draw or from_points.")

    def landmarks(self) -> Array:
        """Return points, one in each column, where the engine should look for rare events too.

        Its own search follows fixed rays, and can step over a thin region. The first landmark
        should be the likeliest place for a wrong sign.
        """
        return np.empty((self.n_axes, 0))
