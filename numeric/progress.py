"""How long work reports its progress without printing."""

from collections.abc import Callable

# Called with what is being done, the units finished and the units in all.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """The default: report nothing."""
