"""The core knows nothing of this folder, so its classes are given their remaining methods from here."""

from collections.abc import Callable

_EVERY_CLASS_HAS = vars(type("Empty", (), {})).keys() | {"__firstlineno__", "__static_attributes__"}


def extends[T](target: type) -> Callable[[T], T]:
    """Add the members of the decorated class to `target`. The decorated class has no other use."""

    def add_members(source: T) -> T:
        for name, member in vars(source).items():
            if name not in _EVERY_CLASS_HAS:
                setattr(target, name, member)
        return source

    return add_members
