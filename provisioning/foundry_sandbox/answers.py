"""What stands in for the language model: word overlap, quotation, and replies that a test scripts."""

import json
import math
import re
import uuid
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from foundry_sandbox import chain
from foundry_sandbox.chain import Link
from foundry_sandbox.state import Agent, Resource, State, Version
from foundry_sandbox.wire import ApiError, Json, responses_error

NOTICE = "[sandbox] No model wrote this."
MAX_QUOTE = 700
_FILLER = (
    "about all and any are but can could did does for from get had has have how into its may must not our "
    "should than that the their them then there they this was were what when where which while who why "
    "will with would you your"
)
_STOP_WORDS = frozenset(_FILLER.split())


@dataclass(frozen=True)
class FunctionCall:
    name: str
    arguments: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    status: int = 400
    code: str = "tool_user_error"
    message: str = "A2A exception (InternalError)"


Scripted = str | FunctionCall | list[FunctionCall] | Failure | None
"""None answers as if unscripted; empty text gives a response with no final message."""


@dataclass
class Answer:
    items: list[Json]
    text: str
    input_tokens: int
    output_tokens: int


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def answer(
    state: State,
    project: Resource,
    agent: Agent,
    version: Version,
    question: str,
    *,
    earlier: str = "",
    tool_choice: object = None,
    depth: int = 0,
) -> Answer:
    instructions = version.definition.get("instructions") or ""
    asked = f"{earlier}\n{question}".strip()
    input_tokens = _tokens(instructions + asked)
    _spend_tokens(state, chain.deployment(state, project, version), input_tokens)
    links = chain.links(state, project, agent, version)
    if state.switches.broken_tool_fails_every_call:
        _use(state, links)

    script = state.scripts.get(agent.name)
    scripted: Scripted = script(question) if script else None
    items: list[Json] = []
    if isinstance(scripted, Failure):
        raise responses_error(scripted.status, scripted.code, scripted.message)
    if isinstance(scripted, FunctionCall | list):
        calls = scripted if isinstance(scripted, list) else [scripted]
        items, text = [_call_item("function_call", call.name, call.arguments) for call in calls], ""
    elif scripted is not None:
        text = scripted
    elif chosen := _route(links, asked, tool_choice or version.definition.get("tool_choice")):
        _use(state, chosen)
        items = [item for link in chosen for item in _delegate(state, link, asked, depth)]
        replies = [item["output"].removeprefix(NOTICE).strip() for item in items if "output" in item]
        text = "\n\n".join([NOTICE, *filter(None, replies)])
    else:
        text = f"{NOTICE} {agent.name} quotes: {_closest_passage(instructions, asked)}"
    if text:
        content = [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}]
        items.append(_item("message", "msg", role="assistant", content=content))
    return Answer(items, text, input_tokens, _tokens(text))


def _tokens(text: str) -> int:
    return len(text) // 4 + 1


def _spend_tokens(state: State, deployment: Resource, tokens: int) -> None:
    if not state.timing.token_limits:
        return
    per_minute = deployment.body["sku"]["capacity"] * 1000
    _, wait = state.spend((deployment.id,), tokens, per_minute, per_minute / 60)
    if wait:
        message = f"Your requests to {deployment.name} have exceeded token rate limit."
        error = responses_error(429, "rate_limit_exceeded", message)
        error.reply.headers = {"retry-after": str(math.ceil(wait)), "retry-after-ms": f"{wait * 1000:.0f}"}
        raise error


def _use(state: State, links: list[Link]) -> None:
    for link in links:
        if link.young and link.connection:
            state.young_calls += 1
            link.connection.called_early |= state.switches.early_call_prolongs_connection
    for link in links:
        if link.problem:
            raise chain.tool_error(link.problem)


def _item(kind: str, prefix: str, **fields: object) -> Json:
    return {"type": kind, "id": new_id(prefix), **fields, "status": "completed"}


def _call_item(kind: str, name: str, arguments: Json) -> Json:
    encoded = json.dumps(arguments, separators=(",", ":"))
    return _item(kind, "fc", call_id=new_id("call"), name=name, arguments=encoded)


def _delegate(state: State, link: Link, question: str, depth: int) -> list[Json]:
    if link.callee is None or depth >= chain.MAX_DEPTH:
        raise chain.tool_error(Failure.message)
    try:
        reply = answer(state, *link.callee, chain.served(state, *link.callee), question, depth=depth + 1)
    except ApiError as error:
        raise (error if error.status == 429 else chain.tool_error(Failure.message)) from None
    message = {"message": {"parts": [{"kind": "text", "text": question}]}}
    call = _call_item("a2a_preview_call", link.name, message)
    output = _item(
        "a2a_preview_call_output", "fco", call_id=call["call_id"], name=link.name, output=reply.text
    )
    return [call, output]


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    words = set(re.findall(r"\w{3,}", text.lower())) - _STOP_WORDS
    return frozenset(re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word) for word in words)


def _card_words(link: Link) -> frozenset[str]:
    card = (link.callee[1].card if link.callee else None) or {"skills": []}
    parts = [card.get("description", "")]
    for skill in card["skills"]:
        parts += [skill["name"], skill.get("description", ""), *skill.get("tags", [])]
        parts += skill.get("examples", [])
    return _words(" ".join(parts))


def _route(links: list[Link], question: str, tool_choice: object) -> list[Link]:
    if not links or tool_choice == "none":
        return []
    mentioned = set(re.findall(r"[\w-]+", question))
    if named := [link for link in links if link.name in mentioned]:
        return named
    cards = [_card_words(link) for link in links]
    spread = Counter(word for card in cards for word in card)
    # A word on most cards tells them apart no better than "the".
    open_words = {word for word in _words(question) if 0 < spread[word] <= max(1, len(cards) / 2)}
    chosen = []
    while open_words:
        # On a tie the shorter card is the more specific one.
        best = max(range(len(links)), key=lambda at: (len(cards[at] & open_words), -len(cards[at])))
        chosen.append(links[best])
        open_words -= cards[best]
    if not chosen and tool_choice == "required":
        return [max(links, key=lambda link: len(_card_words(link) & _words(question)))]
    return chosen


def _closest_passage(instructions: str, question: str) -> str:
    passages = re.split(r"\n\s*\n|\n(?=[-*] |\d+\. )", instructions)
    best = max(passages, key=lambda passage: len(_words(passage) & _words(question)))
    return " ".join(best.split())[:MAX_QUOTE]
