"""The hops of an A2A call: tool, connection, grant, callee. Nothing here changes the state."""

import re
import time
from dataclasses import dataclass

from foundry_sandbox import agents, connections
from foundry_sandbox.identity import FOUNDRY_AUDIENCE
from foundry_sandbox.rbac import INTERACT
from foundry_sandbox.state import DEPLOYMENT, Agent, Resource, State, Version
from foundry_sandbox.wire import ApiError, Json, responses_error

MAX_DEPTH = 8
PROJECT_PATH = r"/accounts/(?P<subdomain>[^/]+)/api/projects/(?P<project>[^/]+)"
A2A_PATH = rf"{PROJECT_PATH}/agents/(?P<agent>[^/]+)/endpoint/protocols/a2a"
_NO_CARD = (
    "Failed to fetch agent card: 404 (Not Found). "
    "The target A2A agent card was not found or is not accessible to the configured identity."
)


@dataclass
class Link:
    """One A2A tool, followed as far as it goes."""

    name: str
    connection: Resource | None
    callee: tuple[Resource, Agent] | None
    young: bool
    problem: str | None = None


def tool_error(message: str) -> ApiError:
    return responses_error(400, "tool_user_error", message)


def require_protocols(agent: Agent, *needed: str) -> None:
    if missing := _missing_protocols(agent, *needed):
        detail = f"The endpoint of agent '{agent.name}' is not enabled. Missing protocols: [{missing}]"
        error = ApiError(400, "endpoint-protocol-not-enabled", detail)
        error.reply.body = {
            "type": f"https://ai.azure.com/a2a/errors/{error.code}",
            "title": "Endpoint Protocol Not Enabled",
            "status": 400,
            "detail": detail,
        }
        raise error


def _missing_protocols(agent: Agent, *needed: str) -> str:
    return ", ".join(name for name in needed if name not in agent.endpoint["protocol_configuration"])


def served(state: State, project: Resource, agent: Agent) -> Version:
    return agents.find_version(state, project, agent.name, agents.selected(agent))[1]


def deployment(state: State, project: Resource, version: Version) -> Resource:
    if found := state.parent(project).children[DEPLOYMENT].get(version.definition.get("model", "").lower()):
        return found
    raise responses_error(404, "DeploymentNotFound", "The API deployment for this resource does not exist.")


def links(state: State, project: Resource, caller: Agent, version: Version) -> list[Link]:
    tools = version.definition.get("tools", [])
    return [_follow(state, project, caller, tool) for tool in tools if tool["type"] in ("a2a", "a2a_preview")]


def _follow(state: State, project: Resource, caller: Agent, tool: Json) -> Link:
    reference = tool.get("project_connection_id", "")
    connection = connections.usable(state, project, reference)
    url = tool.get("base_url") or (connection.properties.get("target", "") if connection else "")
    link = Link(reference.rsplit("/", 1)[-1], connection, _agent_at(state, url), _is_young(state, connection))
    if connection is None or link.young:
        link.problem = f"Connection {reference} not found"
    else:
        link.problem = _setup_problem(state, tool, connection) or _callee_problem(
            state, project, caller, link
        )
    return link


def _is_young(state: State, connection: Resource | None) -> bool:
    if connection is None:
        return False
    needs = state.timing.connection_settle * (2 if connection.called_early else 1)
    return time.time() < connection.modified + needs


def _agent_at(state: State, url: str) -> tuple[Resource, Agent] | None:
    if match := re.fullmatch(rf"{re.escape(state.url)}{A2A_PATH}/?", url):
        project = state.project_at(match["subdomain"], match["project"])
        if project and (agent := project.agents.get(state.agent_key(match["agent"]))):
            return project, agent
    return None


def _setup_problem(state: State, tool: Json, connection: Resource) -> str | None:
    properties, base_url = connection.properties, tool.get("base_url")
    target = properties.get("target", "")
    if not base_url and (state.switches.tool_needs_base_url or not target):
        lack = "does not have a valid target URL specified, and no server URL was provided"
        return f"Connection {connection.name} {lack}."
    if tool.get("agent_card_path") or "AgentCardPath" in properties.get("metadata", {}):
        return "Agent card path is invalid for a Foundry agent."
    if base_url and base_url.rstrip("/") != target.rstrip("/"):
        return "Agent card path must target the same host, project, and agent as the server URL."
    sign_in = (properties.get("category"), properties.get("authType"), properties.get("audience"))
    if sign_in != ("RemoteA2A", "AgenticIdentityToken", FOUNDRY_AUDIENCE):
        return "Failed to fetch agent card: 401 (Unauthorized)."
    return None


def _callee_problem(state: State, project: Resource, caller: Agent, link: Link) -> str | None:
    # A legacy agent signs in as its project.
    principal = state.principals.get(caller.identity or project.body.get("identity", {}).get("principalId"))
    if link.callee is None or principal is None:
        return _NO_CARD
    home, callee = link.callee
    if not state.has_data_action(principal, INTERACT, f"{home.id}/agents/{callee.name}"):
        return _NO_CARD
    if _missing_protocols(callee, "a2a", "responses"):
        return "Failed to fetch agent card: 400 (Bad Request)."
    return None if callee.card else _NO_CARD


def check_all(state: State, project: Resource, agent: Agent, depth: int = 0) -> None:
    """Raises what a call would if it used every tool of the served version, and theirs in turn."""
    if depth > MAX_DEPTH:
        raise tool_error("A2A exception (InternalError)")
    require_protocols(agent, "responses")
    version = served(state, project, agent)
    deployment(state, project, version)
    for link in links(state, project, agent, version):
        if link.problem or link.callee is None:
            raise tool_error(f"{link.name}: {link.problem}")
        check_all(state, *link.callee, depth + 1)
