"""Where a class gets a method from, which tells whether an inherited shortcut still holds."""


def owner_of(name: str, kind: type) -> type:
    """Return the class whose definition of ``name`` is the one that ``kind`` uses."""
    return next(parent for parent in kind.__mro__ if name in vars(parent))


def is_as_new(name: str, other: str, kind: type) -> bool:
    """Return whether ``kind`` gets ``name`` from the class that defines ``other``, or a child."""
    return kind.__mro__.index(owner_of(name, kind)) <= kind.__mro__.index(owner_of(other, kind))
