import os
from unittest import mock

import pytest

from foundry_sandbox import Sandbox
from support.cli import like_a_process
from support.fleets import FleetFolder

INHERITED = ("AZURE_", "FOUNDRY_", "FLEET_", "IDENTITY_", "MSI_", "IMDS_")


class ExportedSandbox(Sandbox):
    """Keeps the process environment in step with the timing, through `reset` and `configure`."""

    def configure(self, **settings):
        super().configure(**settings)
        os.environ.update(self.environment())


@pytest.fixture(autouse=True)
def no_real_azure():
    """No test inherits a real project, and sign-in can only reach a closed port on loopback."""
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(INHERITED)}
    bypass = ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("NO_PROXY")]))
    guard = {
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "IDENTITY_ENDPOINT": "https://127.0.0.1:9/identity/token",
        "IDENTITY_HEADER": "none",
        "FLEET_ARM_ENDPOINT": "https://127.0.0.1:9",
        "NO_PROXY": bypass,
        "no_proxy": bypass,
    }
    with mock.patch.dict(os.environ, kept | guard, clear=True):
        yield


@pytest.fixture(scope="session")
def sandbox_server():
    with mock.patch.dict(os.environ):
        server = ExportedSandbox()
    with server:
        yield server


@pytest.fixture
def sandbox(sandbox_server, no_real_azure):
    """A fresh sandbox, with this process and its children pointed at it."""
    sandbox_server.reset()
    sandbox_server.gateway.crashes.clear()
    with like_a_process():
        yield sandbox_server
    # An assertion in a callback or a script runs on the server's thread; this is where it surfaces.
    for crash in sandbox_server.gateway.crashes:
        raise crash


@pytest.fixture
def fleet(tmp_path):
    """Fleet `shop`, not yet deployed: `boss` calls `apples` and `pears`."""
    return FleetFolder(tmp_path / "my fleet").staff("apples", "pears")
