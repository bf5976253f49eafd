"""Each hop of each call, as configured (`status`) and as seen working (`verify`)."""

from dataclasses import dataclass, replace
from typing import Literal

from foundry_fleet.azure.foundry import Foundry
from foundry_fleet.engine.plan import Plan, Resource
from foundry_fleet.engine.proof import Ask, questions
from foundry_fleet.engine.runner import Outcome, Runner
from foundry_fleet.engine.wiring import Wiring
from foundry_fleet.errors import FleetError
from foundry_fleet.resources.steps import Context, Step, key_of

State = Literal["working", "configured", "settling", "drifted", "unwanted", "untried", "broken"]

_APPLY = "Run `foundry-fleet apply`."
_WAIT = "`foundry-fleet apply` waits for what is settling, then proves it."
_HARMLESS = (
    "description",
    "instructions",
    "reasoning",
    "temperature",
    "text",
    "definition",
    "agent_card",
    "metadata",
)
_MISSING = {
    "agent": "does not exist",
    "endpoint": "has no agent yet",
    "connection": "does not exist",
    "grant": "Foundry Agent Consumer is missing; the caller sees this as a 404 on the agent card",
}


@dataclass(frozen=True)
class Hop:
    kind: str
    name: str
    state: State
    detail: str = ""
    fix: str = ""
    seconds_left: int = 0


def configured_hops(wiring: Wiring, plan: Plan) -> list[Hop]:
    steps = {step.key: step for step in plan.changes}
    hops = {}
    for key, resource in plan.resources.items():
        left = plan.clocks[key].ready_at - wiring.live.taken_at if key in plan.clocks else 0
        hops[key] = _hop(resource, steps.pop(key, None), left)
    for name, agent in wiring.live.agents.items():
        if name in wiring.fleet.agents and agent.body.get("state") == "disabled":
            hops[key_of("agent", name)] = Hop(
                "agent", name, "broken", "is disabled", "Enable it in the portal."
            )
    return [
        *(Hop("model", "deployment", "broken", error.message, error.fix) for error in plan.obstacles),
        *hops.values(),
        *(Hop(step.kind, step.name, "unwanted", "is to be removed", _APPLY) for step in steps.values()),
    ]


def _hop(resource: Resource, step: Step | None, seconds_left: float) -> Hop:
    hop = Hop(resource.kind, resource.name, "configured", resource.detail)
    if seconds_left > 0:
        hop = replace(hop, state="settling", fix=_WAIT, seconds_left=int(seconds_left) + 1)
    if step is None:
        return hop
    if step.action == "create":
        return replace(hop, state="broken", detail=_MISSING[hop.kind], fix=_APPLY)
    harmless = all(diff.field.startswith(_HARMLESS) and diff.before is not None for diff in step.diffs)
    fields = ", ".join(f"{d.field} is off" if d.before == "off" else f"{d.field} differs" for d in step.diffs)
    return replace(hop, state="drifted" if harmless else "broken", detail=fields, fix=_APPLY)


def tried_hops(wiring: Wiring, plan: Plan, foundry: Foundry) -> list[Hop]:
    """Fetches each card and makes each call, but none through a connection that is still young."""
    present = [agent for agent in wiring.fleet.agents.values() if agent.name in wiring.live.agents]
    cards = [foundry.arm.session.start(_card_hop, foundry, agent.name) for agent in present if agent.a2a]
    called = set(wiring.fleet.callees)
    askable = [agent for agent in present if agent.calls or agent.name not in called]
    asks = [ask for agent in askable for ask in questions(wiring, agent.name, agent.calls)]
    context = Context(foundry.arm, foundry, plan.clocks)
    runner = Runner(context, wait=False, independent=True)
    runner.run(asks)
    # A model may skip a tool, so each callee that was not heard from gets a question of its own.
    answered = [ask for ask in asks if ask.key in context.answers and len(ask.callees) > 1]
    skipped = [(ask, callee) for ask in answered for callee in ask.missed(context.answers[ask.key])]
    runner.run([replace(ask, callees=(callee,)) for ask, callee in skipped])
    if runner.interrupted:
        raise KeyboardInterrupt
    calls = {hop.name: hop for outcome in runner.outcomes for hop in _call_hops(outcome, context)}
    return [*configured_hops(wiring, plan), *(card.result() for card in cards), *calls.values()]


def _call_hops(outcome: Outcome, context: Context) -> list[Hop]:
    ask = outcome.step
    assert isinstance(ask, Ask)
    name = " -> ".join(filter(None, [ask.name, ", ".join(callee.name for callee in ask.callees)]))
    if outcome.error:
        return [Hop("call", name, "broken", outcome.error.message, outcome.error.fix)]
    if not (answer := context.answers.get(ask.key)):
        return [Hop("call", name, "untried", outcome.detail, _WAIT)]
    return [
        Hop("call", f"{ask.name} -> {callee.name}", "configured", "the caller chose not to call it")
        if callee in ask.missed(answer)
        else Hop("call", f"{ask.name} -> {callee.name}", "working", "answered")
        for callee in ask.callees
    ] or [Hop("call", name, "working", "answered")]


def _card_hop(foundry: Foundry, name: str) -> Hop:
    try:
        foundry.card(name)
    except FleetError as error:
        return Hop("card", name, "broken", error.message, error.fix or _APPLY)
    return Hop("card", name, "working", "fetched with your own sign-in")
