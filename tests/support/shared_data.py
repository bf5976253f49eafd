"""Outside test data, which lives beside the repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_path(*parts):
    """The path of a file or folder. Skips the test when it is absent, or fails it in CI."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"test data is missing: {path}")
    return path
