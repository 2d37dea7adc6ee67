"""The dataclasses that a model file may hold.

A part's name and its fields' names are the file format: to change one, raise the format's version
and migrate old files. A new field's default is what old files get, so it must keep their behaviour.
"""

from collections.abc import Callable

PARTS: dict[str, type] = {}


def part[Part: type](name: str) -> Callable[[Part], Part]:
    """Let a model file hold this dataclass, under this name."""

    def register(cls: Part) -> Part:
        PARTS[name] = cls
        return cls

    return register
