"""The reads that the hooks share."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future

from foundry_fleet.azure.accounts import Group
from foundry_fleet.azure.arm import Json
from foundry_fleet.definitions.formats import FleetFile
from foundry_fleet.failures import AzureFailure
from foundry_fleet.hooks import parameters
from foundry_fleet.hooks.holdings import Environment, Holdings
from foundry_fleet.hooks.shell import ENV_NAME


def survey(group: Group, config: FleetFile, outputs: Sequence[str] = ()) -> Holdings | None:
    """None if the group does not exist. Tags come first, since azd's outputs may have been cleared."""
    session = group.arm.session
    environment = Environment(session.settings.get(ENV_NAME), config, outputs)
    resources, accounts = session.start(group.resources), session.start(group.accounts)
    region = group.region()
    if region is None and accounts.exception():  # one 404 alone must not wave `azd down` through
        return None
    region = region or ""
    account = environment.account_among(accounts.result(), session.settings.get(parameters.ACCOUNT))
    if account is None:
        return Holdings(environment, region, resources.result(), accounts.result())
    projects = session.start(group.arm.projects, account["id"])
    deployments = group.arm.deployments(account["id"])
    return Holdings(
        environment, region, resources.result(), accounts.result(), account, projects.result(), deployments
    )


def if_readable(read: Future[list[Json]], tell: Callable[[str], None]) -> list[Json]:
    """For a check that only advises: its read may need a wider role than deploying does."""
    try:
        return read.result()
    except AzureFailure as failure:
        tell(f"A check was left out. {failure.message}")
        return []
