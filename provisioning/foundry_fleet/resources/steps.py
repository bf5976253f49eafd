"""What a plan is made of."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from foundry_fleet.azure.answers import Answer
from foundry_fleet.azure.arm import Arm
from foundry_fleet.azure.foundry import Foundry
from foundry_fleet.resources.compare import Diff

Action = Literal["create", "update", "replace", "delete", "ask", "gate"]


class Clock(NamedTuple):
    """When something that was written can be relied on, in this machine's epoch seconds."""

    label: str
    ready_at: float


@dataclass
class Context:
    """What steps work with, and what they learn for the steps after them."""

    arm: Arm
    project: Foundry | None = None  # a rollout of grants has none
    clocks: dict[str, Clock] = field(default_factory=dict)
    principals: dict[str, str] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    just_observed: bool = False  # nobody was asked after the reads, so a rollout can save a read per grant

    @property
    def foundry(self) -> Foundry:
        assert self.project
        return self.project


def key_of(kind: str, name: str) -> str:
    return f"{kind}:{name}"


@dataclass(frozen=True, kw_only=True)
class Step:
    """One change. `after` and `settled` hold keys; a key that no step of the plan has is already done."""

    kind: ClassVar[str]
    lane: ClassVar[str] = "agents"

    action: Action
    name: str
    note: str = ""
    diffs: tuple[Diff, ...] = ()
    after: frozenset[str] = frozenset()
    settled: frozenset[str] = frozenset()  # these must be done, and their clocks must have run out

    @property
    def key(self) -> str:
        return key_of(self.kind, self.name)

    def run(self, context: Context) -> str | None:
        """Makes the change, and may say what came of it."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Gate(Step):
    """Stands between many steps and many others, so that each need not name them all."""

    kind = "gate"
    action: Action = "gate"

    def run(self, context: Context) -> None:
        pass
