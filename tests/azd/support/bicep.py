"""The Bicep compiler."""

import json
import os
import shutil
import subprocess

import pytest


def bicep(*arguments):
    if not (compiler := shutil.which("bicep")):
        stop = pytest.fail if os.environ.get("FLEET_TEST_BICEP") == "required" else pytest.skip
        stop("the Bicep compiler is not on PATH")
    return subprocess.run([compiler, *map(str, arguments)], capture_output=True, encoding="utf-8")


def build(project):
    """`build` also lints. Any warning fails. Without --no-restore, it goes online for a module index."""
    done = bicep("build", project / "infra" / "main.bicep", "--stdout", "--no-restore")
    assert done.returncode == 0, done.stderr
    assert not [line for line in done.stderr.splitlines() if " : Warning " in line]
    return json.loads(done.stdout)
