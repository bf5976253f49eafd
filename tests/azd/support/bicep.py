"""Finds the outside programs, and compiles the template."""

import json
import os
import shutil
import subprocess

import pytest

# Read now, because tests run without the FLEET_ variables.
REQUIRED = {name for name in ("bicep", "azd") if os.environ.get(f"FLEET_TEST_{name.upper()}") == "required"}


def tool(name, needed_for=None):
    if not (path := shutil.which(name)):
        (pytest.fail if {name, needed_for} & REQUIRED else pytest.skip)(f"{name} is not on PATH")
    return path


def build(project):
    """`build` also lints. Any warning fails. Without --no-restore, it goes online for a module index."""
    command = [tool("bicep"), "build", project / "infra" / "main.bicep", "--stdout", "--no-restore"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert not [line for line in done.stderr.splitlines() if " : Warning " in line]
    return json.loads(done.stdout)
