"""Runs Coq on a file, and reads what its theorems rest on."""

import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from sgdm.symbolic.coq.library import IMPORTS

# The standard library builds its real numbers on these.
_AXIOMS_OF_THE_REALS = {"sig_forall_dec", "sig_not_dec", "functional_extensionality_dep", "classic"}
_COMPILERS = (("coqc",), ("rocq", "compile"))  # Coq is called Rocq from version 9.


def objection(path: Path, seconds: float, stop: Event | None = None) -> str | None:
    """Why Coq has not accepted the file, or None if it has. Another thread may ``stop`` the check."""
    source, stop, failures = path.read_text(encoding="utf-8"), stop or Event(), []
    for name, *arguments in _COMPILERS:
        if not (program := shutil.which(name)):
            continue
        command = [program, *arguments]
        try:
            run = _compiled(command, source, seconds, stop)
            # A compiler that fails on the imports alone has not judged the proof.
            if run.returncode == 0 or _compiled(command, IMPORTS, seconds, stop).returncode == 0:
                return _objection_in(run)
            cause = _error(run)
        except subprocess.TimeoutExpired:
            return f"Coq did not finish in {seconds:g} s."
        except OSError as error:
            cause = f"{error.strerror}."
        failures.append(
            f"{name} could not start with its standard library, so the file was not checked: {cause}"
        )
    return failures[-1] if failures else "Coq is not installed, so the file was not checked."


def _objection_in(run: "subprocess.CompletedProcess[str]") -> str | None:
    if run.returncode:
        is_rejected = "Error:" in run.stderr and not re.search("Out of memory|Stack overflow", run.stderr)
        outcome = "rejected the file" if is_rejected else "stopped before it had judged the file"
        return f"Coq {outcome}: {_error(run)}"
    if "Axioms:" not in run.stdout and "Closed under the global context" not in run.stdout:
        return "Coq did not list the axioms that the file rests on."
    names = re.findall(r"^[\w.']+", run.stdout.partition("Axioms:")[2], re.MULTILINE)
    foreign = [name for name in names if name.rpartition(".")[2] not in _AXIOMS_OF_THE_REALS]
    return f"The file rests on the axiom {foreign[0]}." if foreign else None


def _error(run: "subprocess.CompletedProcess[str]") -> str:
    """The last error, without the warnings that Rocq prints before it."""
    message = run.stderr.rpartition("Error:")[2]
    return " ".join(message.split())[:300] or f"its exit status was {run.returncode}."


def _compiled(
    compiler: list[str], source: str, seconds: float, stop: Event
) -> "subprocess.CompletedProcess[str]":
    with TemporaryDirectory() as folder:  # Coq litters the folder that it works in
        Path(folder, "certificate.v").write_text(source + "\n", encoding="utf-8")
        return _run([*compiler, "-q", "-noglob", "certificate.v"], folder, seconds, stop)


def _run(command: list[str], folder: str, seconds: float, stop: Event) -> "subprocess.CompletedProcess[str]":
    deadline, pipe = time.monotonic() + seconds, subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace"
    ) as process:
        try:
            while time.monotonic() < deadline and not stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    out, err = process.communicate(timeout=0.1)
                    return subprocess.CompletedProcess(command, process.returncode, out, err)
            raise subprocess.TimeoutExpired(command, seconds)
        finally:
            process.kill()
