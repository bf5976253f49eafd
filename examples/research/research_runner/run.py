"""Plans, runs the ready tasks side by side, and plans again at most once."""

import logging
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from azure.ai.projects import AIProjectClient

from research_runner.agents import CallFailed, ask
from research_runner.messages import Finding, Result, envelope, planning_request
from research_runner.plan import MAX_TASKS, PLANNER, SYNTHESIS, Plan, PlanRejected, Task, check

# Task names are the model's words, so the log has only agents, ids and outcomes.
log = logging.getLogger("research_runner")


@dataclass(frozen=True)
class Report:
    """Holds no content."""

    correlation_id: str
    tasks: int
    hand_offs: int
    replans: int
    setbacks_left: int
    seconds: float
    coordination_share: float


class Research:
    """One run. `run` raises CallFailed or PlanRejected if there is no first plan."""

    def __init__(
        self,
        project: AIProjectClient,
        question: str,
        call_seconds: float = 300,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._project = project
        self._question = question
        self._call_seconds = call_seconds
        self._clock = clock
        self._id = str(uuid.uuid4())
        self._results: dict[str, Result] = {}
        self._spans: list[tuple[float, float]] = []
        self._hand_offs = 0

    def run(self) -> tuple[Finding | None, Report]:
        """The thesis is None if the synthesis failed."""
        started = self._clock()
        tasks = self._plan()
        self._execute(tasks, stop_on_setback=True)
        if replanned := bool(self._setbacks()):
            try:
                tasks = self._plan()
            except (CallFailed, PlanRejected) as error:
                log.warning("run %s: keeping the first plan: %s", self._id, error)
            self._execute(tasks, stop_on_setback=False)
        seconds = self._clock() - started
        report = Report(
            correlation_id=self._id,
            tasks=len(self._spans),
            hand_offs=self._hand_offs,
            replans=int(replanned),
            setbacks_left=self._setbacks(),
            seconds=round(seconds, 3),
            coordination_share=round(1 - _covered(self._spans) / seconds, 3),
        )
        log.info("%s", report)
        (synthesis,) = (task for task in tasks if task.agent == SYNTHESIS)
        return self._results[synthesis.name].finding, report

    def _plan(self) -> list[Task]:
        """The sound results are kept, and the rules apply to their tasks and the new ones together."""
        request = planning_request(self._question, list(self._results.values()))
        plan, response_id = ask(self._project, PLANNER, request, Plan, self._call_seconds)
        log.info("run %s: %s: %d tasks (%s)", self._id, PLANNER, len(plan.tasks), response_id)
        kept = {name: result for name, result in self._results.items() if not result.setback}
        tasks = [*(result.task for result in kept.values()), *plan.tasks]
        check(tasks)
        self._results = kept
        return tasks

    def _execute(self, tasks: Sequence[Task], *, stop_on_setback: bool) -> None:
        """A stop starts nothing more, but lets the tasks in flight finish."""
        waiting = [task for task in tasks if task.name not in self._results]
        running: set[Future[Result]] = set()
        with ThreadPoolExecutor(MAX_TASKS) as pool:
            while waiting or running:
                for task in [task for task in waiting if self._results.keys() >= set(task.depends_on)]:
                    waiting.remove(task)
                    dependencies = [self._results[name] for name in dict.fromkeys(task.depends_on)]
                    self._hand_offs += len(dependencies)
                    running.add(pool.submit(self._perform, task, dependencies))
                done, running = wait(running, return_when=FIRST_COMPLETED)
                self._results |= {result.task.name: result for result in map(Future.result, done)}
                if stop_on_setback and self._setbacks():
                    waiting.clear()

    def _perform(self, task: Task, dependencies: Sequence[Result]) -> Result:
        deadline = datetime.now(UTC) + timedelta(seconds=self._call_seconds)
        message = envelope(task, dependencies, deadline, self._id)
        started = self._clock()
        try:
            result = Result(task, *ask(self._project, task.agent, message, Finding, self._call_seconds))
            log.info(
                "run %s: %s: %s (%s)", self._id, task.agent, result.setback or "done", result.response_id
            )
        except CallFailed as error:
            result = Result(task)
            log.warning("run %s: %s", self._id, error)
        self._spans.append((started, self._clock()))
        return result

    def _setbacks(self) -> int:
        return sum(result.setback is not None for result in self._results.values())


def _covered(spans: Sequence[tuple[float, float]]) -> float:
    """The time in which at least one task ran."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
