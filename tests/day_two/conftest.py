from copy import deepcopy

import pytest

from foundry_sandbox import Timing
from support.cli import Keyboard


@pytest.fixture(autouse=True)
def short_patience(no_real_azure, monkeypatch):
    """A run that waits where it should not fails its test, instead of hanging it."""
    monkeypatch.setenv("FLEET_TIMEOUT_SECONDS", "20")


@pytest.fixture(scope="session")
def saved_states():
    return []


@pytest.fixture
def applied(sandbox, fleet, saved_states):
    """The fleet, applied a day ago. One real apply is copied for all tests, which saves seconds."""
    if not saved_states:
        fleet.apply()
        sandbox.backdate(86400)
        sandbox.clear_log()
        saved_states.append(sandbox.state)
    sandbox.gateway.state = deepcopy(saved_states[0])
    return fleet


@pytest.fixture
def deployed(sandbox, applied):
    """The same, in a sandbox that from now on settles as slowly as Azure."""
    sandbox.configure(timing=Timing(connection_settle=300, grant_settle=180))
    return applied


@pytest.fixture
def while_at_the_prompt(monkeypatch):
    """Sets what happens elsewhere between a command's question and the yes."""

    def arrange(meanwhile):
        def readline(keyboard):
            meanwhile()
            return keyboard.getvalue()

        monkeypatch.setattr(Keyboard, "readline", readline)

    return arrange
