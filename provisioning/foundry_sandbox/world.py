"""The Python API on what the sandbox holds: set it up, change it from outside, look at it.

`add_*` skips Azure's checks and limits, and what it adds has already settled. `project` is an ARM id
and defaults to the sandbox's own. None of this appears in the request log.
"""

import functools
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from datetime import date
from typing import Any, Concatenate, ParamSpec, TypeVar

from foundry_sandbox import agents, arm, catalogue, chain, resources
from foundry_sandbox.catalogue import Deployment, Model
from foundry_sandbox.gateway import Gateway
from foundry_sandbox.identity import FOUNDRY_AUDIENCE, TENANT, Principal, new_guid
from foundry_sandbox.rbac import Assignment, Role
from foundry_sandbox.state import ACCOUNT_CONNECTION, CONNECTION, Agent, Resource, State
from foundry_sandbox.wire import ApiError, Json, merge_patch

P = ParamSpec("P")
R = TypeVar("R")
LOCATION = "eastus2"
SETTLED = 86400
DEPLOYER = Principal("deployer", id="5a4db0c5-0000-4000-8000-000000000003")
SUBSCRIPTION = "5a4db0c5-0000-4000-8000-000000000002"
GROUP = "rg-sandbox"
ACCOUNT = "sandbox-account"
PROJECT = "sandbox-project"
SUBSCRIPTION_ID = f"/subscriptions/{SUBSCRIPTION}"
GROUP_ID = f"{SUBSCRIPTION_ID}/resourceGroups/{GROUP}"
ACCOUNT_ID = f"{GROUP_ID}/providers/Microsoft.CognitiveServices/accounts/{ACCOUNT}"
PROJECT_ID = f"{ACCOUNT_ID}/projects/{PROJECT}"


def locked(method: Callable[Concatenate["World", P], R]) -> Callable[Concatenate["World", P], R]:
    @functools.wraps(method)
    def holding_the_lock(world: "World", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with world.gateway.lock:
            return method(world, *args, **kwargs)

    return holding_the_lock


class World:
    subscription = SUBSCRIPTION
    group = GROUP
    location = LOCATION
    subscription_id = SUBSCRIPTION_ID
    group_id = GROUP_ID
    account_id = ACCOUNT_ID
    project_id = PROJECT_ID
    deployer = DEPLOYER

    gateway: Gateway
    deployments: tuple[Deployment, ...]

    @property
    def state(self) -> State:
        return self.gateway.state

    def _find(self, resource_id: str) -> Resource:
        return resources.find(self.state, resource_id)

    def endpoint(self, project: str = PROJECT_ID) -> str:
        return str(self._find(project).properties["endpoints"]["AI Foundry API"])

    def a2a_url(self, agent: str, project: str = PROJECT_ID) -> str:
        return f"{self.endpoint(project)}/agents/{agent}/endpoint/protocols/a2a"

    @locked
    def add_resource(self, resource_id: str, body: Json | None = None) -> str:
        resource = resources.store(self.state, resource_id, body or {"location": LOCATION}, DEPLOYER)
        resource.created = resource.modified = time.time() - SETTLED
        return resource.id

    @locked
    def add_group(self, name: str = GROUP, subscription: str = SUBSCRIPTION) -> str:
        """The deployer is Owner and Foundry User of each new subscription."""
        scope = f"/subscriptions/{subscription}"
        if scope.lower() not in self.state.resources:
            body = {"subscriptionId": subscription, "tenantId": TENANT, "displayName": "Sandbox"}
            self.state.resources[scope.lower()] = Resource(scope, body | {"state": "Enabled"}, DEPLOYER)
            for role in (Role.OWNER, Role.FOUNDRY_USER):
                self.add_grant(DEPLOYER.id, role, scope)
        group = f"{scope}/resourceGroups/{name}"
        return group if group.lower() in self.state.resources else self.add_resource(group)

    @locked
    def add_project(
        self,
        name: str = PROJECT,
        *,
        account: str = ACCOUNT,
        group: str = GROUP,
        subscription: str = SUBSCRIPTION,
        deployments: Iterable[Deployment] | None = None,
        tags: dict[str, str] | None = None,
    ) -> str:
        """Adds whatever is missing above it too. `deployments` and `tags` are for a new account."""
        account_id = f"{self.add_group(group, subscription)}/providers/{arm.COGNITIVE}/accounts/{account}"
        common = {"location": LOCATION, "identity": {"type": "SystemAssigned"}}
        if account_id.lower() not in self.state.resources:
            taken = account.lower() in self.state.subdomains
            subdomain = f"{account}-{len(self.state.resources)}" if taken else account
            properties = {"allowProjectManagement": True, "customSubDomainName": subdomain}
            body = {"kind": "AIServices", "sku": {"name": "S0"}, "tags": tags or {}, "properties": properties}
            self.add_resource(account_id, common | body)
            for deployment in self.deployments if deployments is None else deployments:
                self.add_deployment(deployment, account_id)
        return self.add_resource(f"{account_id}/projects/{name}", common)

    @locked
    def add_deployment(self, deployment: Deployment, account: str = ACCOUNT_ID) -> str:
        name = deployment.model or deployment.name
        self.set_model(name, deployment.version, sku=deployment.sku)
        model = {"format": "OpenAI", "name": name, "version": deployment.version}
        body = {
            "sku": {"name": deployment.sku, "capacity": deployment.capacity},
            "properties": {"model": model},
        }
        return self.add_resource(f"{account}/deployments/{deployment.name}", body)

    @locked
    def set_model(
        self,
        name: str = Deployment.name,
        version: str = Deployment.version,
        *,
        sku: str = Deployment.sku,
        retires: date | None = None,
        lifecycle: str | None = None,
        quota: int | None = None,
    ) -> None:
        """Adds a model to the catalogue or changes it. `quota` is the limit for `sku` in each region."""
        model = self.state.models.setdefault((name, version), Model(name, version))
        model.skus = tuple(dict.fromkeys((*model.skus, sku)))
        model.retires, model.lifecycle = retires or model.retires, lifecycle or model.lifecycle
        if quota is not None:
            self.state.quota[catalogue.usage_name(name, sku)] = quota

    @locked
    def add_connection(
        self, name: str, callee: str = "", project: str = PROJECT_ID, **properties: Any
    ) -> str:
        """A working A2A connection to `callee`, unless `properties` say otherwise."""
        working = {"authType": "AgenticIdentityToken", "category": "RemoteA2A", "audience": FOUNDRY_AUDIENCE}
        if "target" not in properties:
            working["target"] = self.a2a_url(callee or name, project)
        return self.add_resource(f"{project}/connections/{name}", {"properties": working | properties})

    @locked
    def add_grant(
        self,
        principal: str,
        role: str = Role.AGENT_CONSUMER,
        scope: str = PROJECT_ID,
        *,
        name: str | None = None,
        description: str | None = None,
        condition: str | None = None,
        age: float = SETTLED,
    ) -> Assignment:
        known, made = self.state.principals.get(principal), time.time() - age
        kind = known.type if known else "ServicePrincipal"
        grant = Assignment(name or new_guid(), scope, str(role), principal, kind, made, made, DEPLOYER.id)
        grant.description, grant.condition = description, condition
        self.state.assignments.add(grant)
        return grant

    @locked
    def add_agent(
        self,
        name: str,
        project: str = PROJECT_ID,
        *,
        description: str = "",
        metadata: dict[str, str] | None = None,
        a2a: bool = False,
        connections: Iterable[str] = (),
        **definition: Any,
    ) -> Agent:
        """Adds an agent, or a version to one. Each of `connections`, by name, becomes an A2A tool."""
        for connection in (self._find(f"{project}/connections/{each}") for each in connections):
            tool = {"type": "a2a", "a2a_version": "1.0", "project_connection_id": connection.id}
            tool["base_url"] = connection.properties["target"]
            definition["tools"] = [*definition.get("tools", []), tool]
        model = self.deployments[0].name if self.deployments else Deployment.name
        definition = {"kind": "prompt", "model": model, "instructions": f"You are {name}."} | definition
        body = {"definition": definition, "description": description, "metadata": metadata}
        agent = agents.add_version(self.state, self._find(project), name, body)
        if a2a:
            card = {"version": "1.0", "description": description, "skills": [{"id": name, "name": name}]}
            endpoint = {"protocol_configuration": {"responses": {}, "a2a": {}}}
            agents.patch(agent, {"agent_card": card, "agent_endpoint": endpoint})
        return agent

    @locked
    def put_resource(self, resource_id: str, body: Json) -> Json:
        """ARM's PUT as whoever is signed in, role assignments included. Raises ApiError."""
        stored: Json = arm.put(self.state, self.state.signed_in, resource_id, body).body
        return stored

    @locked
    def delete_resource(self, resource_id: str, *, force: bool = False) -> None:
        """Deletes a group or any resource. Unless forced, raises ApiError where Azure would refuse."""
        (resources.remove if force else resources.delete)(self.state, self._find(resource_id))

    @locked
    def purge_account(self, account_id: str = ACCOUNT_ID) -> None:
        resources.purge(self.state, account_id)

    @locked
    def edit_agent(
        self, name: str, project: str = PROJECT_ID, *, keep_metadata: bool = True, **changes: Any
    ) -> Agent:
        """A portal edit: a new version with `changes` merged into the definition. None removes a field."""
        latest = self.agent(name, project).latest
        body = {"definition": merge_patch(latest.definition, changes), "description": latest.description}
        body["metadata"] = latest.metadata if keep_metadata else {}
        return agents.add_version(self.state, self._find(project), name, body)

    @locked
    def patch_agent(self, name: str, body: Json, project: str = PROJECT_ID) -> None:
        agents.patch(self.agent(name, project), body)

    def pin_agent(self, name: str, version: str, project: str = PROJECT_ID) -> None:
        self.patch_agent(name, {"agent_endpoint": agents.selector(version)}, project)

    @locked
    def delete_agent(self, name: str, project: str = PROJECT_ID) -> None:
        agents.delete(self.state, self._find(project), name)

    @locked
    def recreate_agent(self, name: str, project: str = PROJECT_ID) -> Agent:
        """Deletes it and makes its latest version again: a new identity, the default endpoint, no card."""
        latest = self.agent(name, project).latest
        self.delete_agent(name, project)
        return agents.add_version(self.state, self._find(project), name, vars(latest))

    def strip_identity(self, name: str, project: str = PROJECT_ID) -> None:
        """Makes it a legacy agent, which signs in as its project."""
        self.agent(name, project).identity = None

    @locked
    def edit_connection(self, name: str, project: str = PROJECT_ID, **changes: Any) -> None:
        """Merges `changes` into its properties, leaving its age alone. None removes a field."""
        connection = self._find(f"{project}/connections/{name}")
        connection.body["properties"] = merge_patch(connection.properties, changes)

    @locked
    def delete_grant(self, name: str) -> None:
        self.state.assignments.remove(self.state.assignments.by_name[name.rsplit("/", 1)[-1]])

    @locked
    def backdate(self, seconds: float) -> None:
        """Makes everything that much older, as if the time had passed."""
        for resource in self.state.resources.values():
            resource.created -= seconds
            resource.modified -= seconds
            resource.child_deleted -= seconds
            for agent in resource.agents.values():
                for version in agent.versions.values():
                    version.created -= seconds
        for grant in self.state.assignments.by_name.values():
            grant.created -= seconds
            grant.updated -= seconds

    @locked
    def get_resource(self, resource_id: str) -> Json | None:
        resource = self.state.resources.get(resource_id.lower())
        return resources.render(resource) if resource else None

    def agent(self, name: str, project: str = PROJECT_ID) -> Agent:
        return agents.find(self.state, self._find(project), name)

    @locked
    def agents(self, project: str = PROJECT_ID) -> dict[str, Agent]:
        return {agent.name: agent for agent in self._find(project).agents.values()}

    @locked
    def connections(self, project: str = PROJECT_ID) -> dict[str, Json]:
        """The properties of the project's own connections, by name."""
        return {each.name: deepcopy(each.properties) for each in self._find(project).all(CONNECTION)}

    @locked
    def grants(self, scope: str = "/", role: str | None = Role.AGENT_CONSUMER) -> list[Assignment]:
        """The assignments of `role` (None for all) at and below `scope`."""
        within = self.state.assignments.within(scope).values()
        return [replace(each) for each in within if role in (None, each.role)]

    @locked
    def snapshot(self) -> dict[str, Json]:
        """All agents, connections and grants by id, without timestamps: equal when nothing has changed."""

        def timeless(value: object) -> Json:
            return {key: field for key, field in vars(value).items() if key not in ("created", "updated")}

        found: dict[str, Json] = {"agents": {}, "connections": {}}
        for resource in self.state.resources.values():
            if resource.kind in (CONNECTION, ACCOUNT_CONNECTION):
                found["connections"][resource.id] = resource.properties
            for agent in resource.agents.values():
                versions = [timeless(version) for version in agent.versions.values()]
                found["agents"][f"{resource.id}/agents/{agent.name}"] = vars(agent) | {"versions": versions}
        found["grants"] = {each.id: timeless(each) for each in self.state.assignments.by_name.values()}
        return deepcopy(found)

    @locked
    def why_no_answer(self, project: str, agent: str) -> str | None:
        """The first broken hop behind any tool of the served version. It counts as no call."""
        try:
            chain.check_all(self.state, self._find(project), self.agent(agent, project))
        except ApiError as error:
            return error.message
        return None

    def would_answer(self, project: str, agent: str) -> bool:
        return self.why_no_answer(project, agent) is None
