"""Exact dynamics of mini-batch momentum on least squares: formulas, proofs and certified digits."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sgdm.symbolic.errors import InputError as InputError

# Each name is imported when first used, so that a command pays only for the libraries it needs.
_HOMES = {
    "InputError": "symbolic.errors",
    "Method": "symbolic.rules",
    "UpdateRule": "symbolic.rules",
    "heavy_ball": "symbolic.methods",
    "nesterov": "symbolic.methods",
    "qhm": "symbolic.methods",
    "sgd": "symbolic.methods",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sgdm' has no attribute {name!r}")
    return getattr(import_module(f"sgdm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
