from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from sgdm.cli.app import main

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the program in this process: cli("analyze", "--mp", 2)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def provers_in_this_process():
    """A prover's own process takes a second to start, and short steps never need stopping."""
    from sgdm.symbolic.provers.isolation import Prover

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Prover, "run", lambda _, function, *arguments: function(*arguments))
        yield
