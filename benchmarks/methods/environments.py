"""Install a peer's virtual environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ..locations import RUNS
from .catalogue import Environment


def install(environment: Environment) -> Path:
    """The environment's interpreter, after installing whatever it lacks."""
    folder = RUNS / "peers" / environment.name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that an interrupted install is taken up again.
    receipt = folder / "installed.txt"
    wanted = "\n".join(environment.installs)
    if receipt.exists() and receipt.read_text() == wanted:
        return python
    print(f"Installing {environment.name} in {folder}", file=sys.stderr)
    subprocess.run([_base_python(environment), "-m", "venv", folder], check=True)
    for arguments in environment.installs:
        subprocess.run([python, "-m", "pip", "install", "-q", *arguments.split()], check=True)
    receipt.write_text(wanted)
    return python


def _base_python(environment: Environment) -> str:
    if sys.version_info >= environment.min_python:
        return sys.executable
    version = "{}.{}".format(*environment.min_python)
    if command := shutil.which(f"python{version}"):
        # A pyenv shim is on the path but runs only when its version is selected.
        found = subprocess.run(
            [command, "-c", "import sys; print(sys.executable)"],
            env=os.environ | {"PYENV_VERSION": version},
            capture_output=True,
            text=True,
        )
        if found.returncode == 0:
            return found.stdout.strip()
    raise RuntimeError(f"{environment.name} needs Python {version}; put python{version} on PATH")
