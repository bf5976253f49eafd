"""What is amiss with the grants of an estate, as far as can be known without Microsoft Graph."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from foundry_fleet.azure.arm import Arm, ProjectGone
from foundry_fleet.builtin_roles import ADMINISTRATORS, AGENT_MANAGERS, CONSUMER
from foundry_fleet.errors import FleetError
from foundry_fleet.ids import ProjectId, describe_scope, within
from foundry_fleet.resources.grant import Assignment, Assignments
from foundry_fleet.roles.estate import Directory, Estate, add_directories, read_estate

ASSIGNMENT_LIMIT = 4000
_NEARLY_FULL = 0.9


class Observation(NamedTuple):
    kind: str
    scope: str
    message: str
    assignment: str | None = None


@dataclass(frozen=True)
class Audit:
    findings: list[Observation]
    usage: dict[str, int]  # role assignments per subscription
    notes: list[str]
    unread: list[FleetError]


def audit_estate(arm: Arm, projects: Collection[ProjectId], subscriptions: Collection[str]) -> Audit:
    named = sorted({project.subscription.lower() for project in projects} | set(subscriptions))
    estate = read_estate(arm, named, projects, projects)
    live, wanted = Assignments(estate.assignments), set(projects)
    above = {scope.lower() for project in projects for scope in (project.group_id, project.account_id)}

    def concerns(held: Assignment) -> bool:
        if any(within(held.scope, f"/subscriptions/{whole}") for whole in subscriptions):
            return True
        return ProjectId.around(held.scope) in wanted or held.scope.lower() in above or not _in_a_group(held)

    consumers = [held for held in live.all if held.role == CONSUMER and concerns(held)]
    add_directories(arm, estate, filter(None, map(_home, consumers)))
    own = {
        project: found
        for project in sorted(projects)
        if isinstance(found := estate.directories[project], Directory)
    }
    counted = Counter(held.listed_in for held in live.all if within(held.scope, held.listed_in))
    usage = {s: counted[f"/subscriptions/{s}"] for s in named if s not in estate.unlisted}
    notes = estate.blind_spots
    findings = [
        *_callers_without_grants(own, estate, live, notes),
        *_wide_roles(own, live),
        *(finding for held in consumers for finding in _consumer_grant(held, estate)),
        *(
            Observation(
                "limit",
                f"/subscriptions/{s}",
                f"{used:,} of {ASSIGNMENT_LIMIT:,} role assignments are in use.",
            )
            for s, used in usage.items()
            if used >= _NEARLY_FULL * ASSIGNMENT_LIMIT
        ),
    ]
    unread = [
        error
        for project, error in estate.directories.items()
        if isinstance(error, FleetError) and (project in wanted or not isinstance(error, ProjectGone))
    ]
    return Audit(
        list(dict.fromkeys(findings)), usage, notes, [*estate.faults, *estate.unreadable.values(), *unread]
    )


def _in_a_group(held: Assignment) -> bool:
    return "/resourcegroups/" in held.scope.lower()


def _home(held: Assignment) -> ProjectId | None:
    """Where the agent lives to which we gave a grant; None for any other grant."""
    return ProjectId.around(held.scope if "fleet" in held.mark else held.mark.get("from", ""))


def _callers_without_grants(
    directories: dict[ProjectId, Directory], estate: Estate, live: Assignments, notes: list[str]
) -> Iterator[Observation]:
    by_endpoint = {directory.endpoint.lower(): project for project, directory in directories.items()}
    for home, directory in directories.items():
        for caller, addresses in directory.calls.items():
            lacking = []
            for address in sorted(addresses):
                project = by_endpoint.get(address.lower().partition("/agents/")[0])
                if project is None or project in estate.unreadable:
                    notes.append(f"Not checked: {caller} in {home} calls {address}, outside what was read.")
                    continue
                callee, principal = str(directories[project].callee(address)), directory.principals[caller]
                if not any(
                    held.lets_call for held in live.over(project.agent_scope(callee), principal or "")
                ):
                    lacking.append(callee if project == home else f"{callee} in {project}")
            if lacking:
                why = "has no unconditional grant of its own there (a group or a custom role may give it one)"
                why = why if directory.principals[caller] else "is too old to have an identity to grant"
                yield Observation("missing_grant", home.id, f"{caller} calls {', '.join(lacking)} but {why}.")


def _wide_roles(directories: dict[ProjectId, Directory], live: Assignments) -> Iterator[Observation]:
    agents = {p: (home, name) for home, found in directories.items() for name, p in found.principals.items()}
    for held in live.all:
        role = (AGENT_MANAGERS | ADMINISTRATORS).get(held.role)
        if held.role == CONSUMER and not ProjectId.around(held.scope):
            role = "Foundry Agent Consumer"
        if role and held.principal in agents:
            home, name = agents[held.principal]
            message = (
                f"{name} holds {role} on {describe_scope(held.scope)}, more than calling an agent needs."
            )
            yield Observation("wide_role", home.id, message, held.id)


def _consumer_grant(held: Assignment, estate: Estate) -> Iterator[Observation]:
    what = f"{held.holder} holds Foundry Agent Consumer on {describe_scope(held.scope)}"
    if not ProjectId.around(held.scope):
        yield Observation("inherited_grant", held.scope, f"{what}, and so on every project below.", held.id)
    elif not held.mark:
        yield Observation("foreign_grant", held.scope, f"{what}; no fleet or access file made it.", held.id)
    elif home := _home(held):
        found = estate.directories[home]
        gone = (
            held.principal not in found.principals.values()
            if isinstance(found, Directory)
            else isinstance(found, ProjectGone)
        )
        if gone:
            owner = (
                f"fleet {held.mark['fleet']}"
                if "fleet" in held.mark
                else f"access file {held.mark.get('access')}"
            )
            yield Observation(
                "orphan_grant", held.scope, f"{what}, but that agent is gone; {owner} made it.", held.id
            )
