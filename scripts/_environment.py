"""Lets a script set itself up from a bare Python: in .venv, with the pinned versions."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
PINS = ROOT / "scripts" / "requirements-dev.txt"


def enter(*extras: str) -> None:
    """Returns only inside .venv, once the project is installed there with these extras."""
    if sys.version_info < (3, 11):  # noqa: UP036 - a bare Python may be older than the project allows
        sys.exit("foundry-fleet needs Python 3.11 or later.")
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT))
    stamps = [VENV / f"installed-{extra}-{wanted.hexdigest()[:12]}" for extra in extras]
    if not all(stamp.exists() for stamp in stamps):
        print(f"Installing into {VENV} ...", file=sys.stderr, flush=True)
        if not PYTHON.exists():
            _run(sys.executable, "-m", "venv", VENV)
        _run(PYTHON, "-m", "pip", "install", "-q", "-c", PINS, "-e", f".[{','.join(extras)}]")
        for stamp in stamps:
            stamp.touch()
    elif Path(sys.prefix).resolve() == VENV.resolve():
        return
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    command = [str(PYTHON), *sys.argv]
    if sys.platform == "win32":  # exec would hand the console back before the script ends
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def _run(*command: object) -> None:
    if subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(f"This failed: {' '.join(map(str, command))}")
