import pytest

from foundry_sandbox import Timing
from support.cli import Keyboard


@pytest.fixture(autouse=True)
def short_patience(no_real_azure, monkeypatch):
    """A run that waits where it should not fails its test, instead of hanging it."""
    monkeypatch.setenv("FLEET_TIMEOUT_SECONDS", "20")


@pytest.fixture
def deployed(sandbox, fleet):
    """The fleet, applied a day ago to a sandbox that from now on settles as slowly as Azure."""
    fleet.apply()
    sandbox.backdate(86400)
    sandbox.configure(timing=Timing(connection_settle=300, grant_settle=180))
    sandbox.clear_log()
    return fleet


@pytest.fixture
def while_at_the_prompt(monkeypatch):
    """Sets what happens elsewhere between a command's question and the yes."""

    def arrange(meanwhile):
        def readline(keyboard):
            meanwhile()
            return keyboard.getvalue()

        monkeypatch.setattr(Keyboard, "readline", readline)

    return arrange
