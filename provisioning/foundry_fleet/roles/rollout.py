"""The plan for an access file: a pure function of the file and the estate."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from foundry_fleet.azure.arm import Arm
from foundry_fleet.definitions.access import AccessFile, Grant
from foundry_fleet.engine.plan import Plan
from foundry_fleet.errors import FleetError, suggest
from foundry_fleet.ids import ProjectId
from foundry_fleet.marks import Owner
from foundry_fleet.resources.grant import Assignment, Assignments, DeleteGrant, Need, WriteGrant, plan_grants
from foundry_fleet.resources.steps import Step
from foundry_fleet.roles.estate import Directory, Estate, read_estate


@dataclass
class Rollout:
    plan: Plan = field(default_factory=Plan)
    problems: dict[ProjectId, list[FleetError]] = field(default_factory=dict)  # has every project concerned


def project_of(step: Step) -> ProjectId:
    assert isinstance(step, WriteGrant | DeleteGrant)
    project = ProjectId.around(step.need.scope if isinstance(step, WriteGrant) else step.assignment.scope)
    assert project
    return project


def observe_estate(arm: Arm, access: AccessFile, only: set[ProjectId], *, destroy: bool = False) -> Estate:
    named = {project.subscription.lower() for project in access.targets | access.sources}
    with_agents = {grant.source or project for grant, project in _entries(access, only) if grant.agent}
    if access.callers:
        with_agents |= {project for project in access.projects if not only or project in only}
    subscriptions = [] if only else sorted(named | set(access.subscriptions))
    return read_estate(arm, subscriptions, only or access.targets, () if destroy else with_agents)


def _entries(access: AccessFile, only: set[ProjectId]) -> Iterator[tuple[Grant, ProjectId]]:
    for grant in access.grants:
        yield from ((grant, p) for p in grant.projects or access.projects if not only or p in only)


def plan_rollout(
    access: AccessFile, estate: Estate, only: set[ProjectId], *, destroy: bool = False
) -> Rollout:
    planner = _Planner(access, estate, only)
    return planner.plan([] if destroy else planner.needs())


class _Planner:
    def __init__(self, access: AccessFile, estate: Estate, only: set[ProjectId]) -> None:
        self._access, self._estate, self._only = access, estate, only
        self._owner = Owner("access", access.name)
        self._rollout = Rollout(Plan(notes=estate.blind_spots, obstacles=estate.faults))
        self._rollout.problems = {project: [] for project in only or access.targets}
        self._unsure: set[tuple[ProjectId, str]] = set()  # (project, where its callers could not be read)
        for project, error in estate.unreadable.items():
            self._rollout.problems[project].append(error)

    def needs(self) -> list[Need]:
        needs: list[Need] = []
        for project in self._access.projects if self._access.callers else []:
            if project in self._rollout.problems and project not in self._estate.unreadable:
                needs += self._callers(project)
        for grant, project in _entries(self._access, self._only):
            if project not in self._estate.unreadable:
                needs += self._granted(grant, project)
        return needs

    def _callers(self, project: ProjectId) -> Iterator[Need]:
        """Only ever on the caller's own project, so that adding a tool earns no access elsewhere."""
        if not (directory := self._directory(project, project)):
            return
        for name, addresses in directory.calls.items():
            if not (callees := sorted(filter(None, map(directory.callee, addresses)))):
                continue
            if principal := directory.principals[name]:
                yield self._agent_need(project.id, name, principal, project, f"it calls {', '.join(callees)}")
            else:
                self._rollout.plan.notes.append(_no_identity(name, project).message)

    def _granted(self, grant: Grant, project: ProjectId) -> list[Need]:
        scopes = [project.agent_scope(name) for name in grant.agents] if grant.agents else [project.id]
        why = "the file lists it"
        if not grant.agent:
            key, principal, kind = grant.principal
            holder = f"{key} {principal}"
            return [
                Need(scope, holder, principal, self._owner.mark({"caller": holder}), why, kind)
                for scope in scopes
            ]
        source = grant.source or project
        if not (directory := self._directory(source, project)):
            return []
        if identity := directory.principals.get(grant.agent):
            why += f" from {source}" * (source != project)
            return [self._agent_need(scope, grant.agent, identity, source, why) for scope in scopes]
        hint = suggest(grant.agent, directory.principals) if directory.principals else "Deploy it first."
        missing = FleetError(f"Project {source} has no agent {grant.agent}.", hint)
        self._problem(
            project, _no_identity(grant.agent, source) if grant.agent in directory.principals else missing
        )
        return []

    def _agent_need(self, scope: str, name: str, principal: str, source: ProjectId, why: str) -> Need:
        return Need(scope, name, principal, self._owner.mark({"caller": name, "from": source.id}), why)

    def _directory(self, source: ProjectId, project: ProjectId) -> Directory | None:
        directory = self._estate.directories[source]
        if isinstance(directory, Directory):
            return directory
        self._unsure.add((project, source.key))
        self._problem(project, directory)
        return None

    def _problem(self, project: ProjectId, error: FleetError) -> None:
        if error.message not in (known.message for known in self._rollout.problems[project]):
            self._rollout.problems[project].append(error)

    def plan(self, needs: list[Need]) -> Rollout:
        def ours(assignment: Assignment) -> bool:
            return self._owner.owns(assignment.description) and bool(ProjectId.around(assignment.scope))

        grants = plan_grants(needs, Assignments(self._estate.assignments), ours)
        plan = self._rollout.plan
        plan.steps += grants.writes
        replacements: defaultdict[tuple[object, ...], list[Need]] = defaultdict(list)
        for need in needs:
            replacements[ProjectId.around(need.scope), need.holder].append(need)
        for delete in grants.deletes:
            held, project = delete.assignment, project_of(delete)
            if (self._only and project not in self._only) or project in self._estate.unreadable:
                continue
            if (project, held.mark.get("from", "").lower()) in self._unsure:
                plan.notes.append(f"Kept, since its agent could not be read: {delete.name}.")
                continue
            self._rollout.problems.setdefault(project, [])
            successors = replacements[project, held.holder]
            # Whoever keeps access at another scope must not lose it in between.
            moved = frozenset(need.key for need in successors if need.principal == held.principal)
            why = (
                "its scope changed"
                if moved
                else "its identity changed"
                if successors
                else "no longer asked for"
            )
            plan.steps.append(replace(delete, note=why, settled=moved))
            plan.clocks |= {key: grants.clocks[key] for key in moved & grants.clocks.keys()}
        return self._rollout


def _no_identity(name: str, project: ProjectId) -> FleetError:
    return FleetError(
        f"Agent {name} in {project} is too old to have an identity.", "Its owner must recreate it."
    )
