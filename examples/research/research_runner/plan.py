"""The planner's task graph, and the rules that it must keep."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from pydantic import BaseModel

PLANNER = "research-planner"
SYNTHESIS = "thesis-synthesis"
WORKERS = ("market-evidence", "technology-evidence", "risk-evidence", SYNTHESIS)
MAX_TASKS = 6
_NAME = re.compile(r"[\w-]{1,64}")


class Task(BaseModel):
    name: str
    agent: str
    objective: str
    depends_on: list[str]


class Plan(BaseModel):
    tasks: list[Task]


class PlanRejected(Exception):
    """Names the broken rule and quotes nothing from the plan, so it is safe to log."""


def check(tasks: Sequence[Task]) -> None:
    graph = {task.name: task.depends_on for task in tasks}
    _require(1 <= len(tasks) <= MAX_TASKS, f"have 1 to {MAX_TASKS} tasks")
    _require(len(graph) == len(tasks), "give each task its own name")
    _require(all(map(_NAME.fullmatch, graph)), "use names of 1 to 64 letters, digits, - and _")
    _require(all(task.objective.strip() for task in tasks), "give each task an objective")
    _require(all(task.agent in WORKERS for task in tasks), "use known agents")
    needed = {name for task in tasks for name in task.depends_on}
    _require(needed <= graph.keys(), "depend only on its own tasks")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        raise PlanRejected("a plan must have no cycle") from None
    syntheses = [task.name for task in tasks if task.agent == SYNTHESIS]
    _require(len(syntheses) == 1, "have exactly one synthesis task")
    _require(syntheses[0] not in needed, "have no task that depends on the synthesis")
    _require(graph.keys() - needed == {syntheses[0]}, "have the synthesis depend on every terminal task")


def _require(kept: bool, rule: str) -> None:
    if not kept:
        raise PlanRejected(f"a plan must {rule}")
