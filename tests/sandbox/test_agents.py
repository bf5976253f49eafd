"""Managing agents, through the real azure-ai-projects client."""

import pytest
from azure.core.exceptions import HttpResponseError

from foundry_sandbox import ARM_AUDIENCE, Role, Switches, Timing

PROMPT = {"kind": "prompt", "model": "gpt-5.4-mini", "instructions": "Help."}
CARD = {"version": "1", "skills": [{"id": "a", "name": "a"}]}


@pytest.fixture
def create(client):
    return lambda name="a", **body: client.agents.create_version(name, body={"definition": PROMPT} | body)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("under_score", {}),
        ("x" * 64, {}),
        ("a", {"description": "x" * 513}),
        ("a", {"metadata": {str(number): "" for number in range(17)}}),
        ("a", {"metadata": {"count": 1}}),
        ("a", {"definition": {"kind": "prompt"}}),
        ("a", {"definition": PROMPT | {"tools": [{"type": "web_search"}] * 129}}),
    ],
)
def test_limits(sandbox, create, name, body):
    with pytest.raises(HttpResponseError) as raised:
        create(name, **body)
    assert (raised.value.status_code, sandbox.agents()) == (400, {})


def test_an_agent_keeps_its_kind_and_at_most_1000_versions(sandbox, create):
    for _ in range(1000):
        sandbox.add_agent("a")
    with pytest.raises(HttpResponseError, match="kind mismatch"):
        create(definition={"kind": "hosted"})
    with pytest.raises(HttpResponseError, match="1000 versions"):
        create()


@pytest.mark.parametrize(
    ("switches", "versions"),
    [
        (Switches(), ["1", "2", "3"]),
        (Switches(dedup_versions=True), ["1", "1", "2"]),
        (Switches(dedup_versions=True, dedup_ignores_metadata=True), ["1", "1", "1"]),
    ],
)
def test_dedup(sandbox, create, switches, versions):
    sandbox.configure(switches=switches)
    assert [create().version, create().version, create(metadata={"a": "b"}).version] == versions


def test_switches_change_what_reads_back(sandbox, client, create):
    sent = PROMPT | {"tool_choice": "required", "reasoning": {"effort": "high"}}
    assert create("Mixed", definition=sent).as_dict()["definition"] == sent
    sandbox.patch_agent("Mixed", {"agent_card": CARD})
    create("early", definition=PROMPT | {"model": "absent"})
    with pytest.raises(HttpResponseError, match="doesn't exist"):
        client.agents.get("mixed")

    sandbox.configure(switches=Switches().flipped())
    agent = client.agents.get("mixed").as_dict()
    assert agent["versions"]["latest"]["definition"].keys() - PROMPT.keys() == {
        "temperature",
        "top_p",
        "text",
        "tools",
    }
    assert agent["agent_card"]["skills"][0]["tags"] == []
    assert agent["agent_endpoint"]["authorization_schemes"] == [{"type": "AzureRbac"}]
    for absent in ({"model": "absent"}, {"tools": [{"type": "a2a", "project_connection_id": "absent"}]}):
        with pytest.raises(HttpResponseError, match="absent not found"):
            create(definition=PROMPT | absent)


def test_patch_replaces_the_protocols_and_checks_the_card(client, create):
    create()
    body = {"agent_card": CARD, "agent_endpoint": {"protocol_configuration": {"a2a": {}}}}
    endpoint = client.agents.update_details("a", body=body).as_dict()["agent_endpoint"]
    assert (endpoint["protocols"], endpoint["authorization_schemes"]) == (["a2a"], [{"type": "Entra"}])
    for bad in ({"agent_card": {"skills": []}}, {"description": "belongs to a version"}):
        with pytest.raises(HttpResponseError, match="invalid_payload"):
            client.agents.update_details("a", body=bad)


def test_listings_page_newest_first(sandbox, client):
    names = [sandbox.add_agent(f"agent-{number}").name for number in range(45)]
    assert [agent.name for agent in client.agents.list()] == names[::-1]
    assert len(sandbox.requests) == 4


def test_a_listing_survives_deleting_as_it_goes(sandbox, client):
    for number in range(5):
        sandbox.add_agent(f"agent-{number}")
    for agent in client.agents.list(limit=2):
        client.agents.delete(agent.name)
    assert sandbox.agents() == {}


def test_a_recreated_agent_has_a_new_identity(client, create):
    first = create().instance_identity.principal_id
    assert create().instance_identity.principal_id == first
    client.agents.delete("a")
    assert create().instance_identity.principal_id != first


def test_owner_needs_foundry_user_and_time(sandbox, client, create, send):
    sandbox.configure(timing=Timing(grant_settle=180))
    owner = sandbox.sign_in(sandbox.add_principal("owner", Role.OWNER))
    sandbox.add_grant(owner.id, Role.FOUNDRY_USER, age=0)
    with pytest.raises(HttpResponseError, match="does not have permissions for"):
        create()
    assert send("POST", f"{sandbox.endpoint()}/openai/v1/responses", {}).status_code == 401
    sandbox.backdate(181)
    assert create().version == "1"
    assert send("GET", f"{sandbox.endpoint()}/agents", audience=ARM_AUDIENCE).status_code == 401
    consumer = sandbox.add_principal("consumer", Role.AGENT_CONSUMER)
    assert send("GET", f"{sandbox.endpoint()}/agents/a", who=consumer).status_code == 403
