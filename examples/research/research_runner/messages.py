"""What agents are sent, and what comes back from a task."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from research_runner.plan import Task

MAX_ENVELOPE = 6000
MIN_CONFIDENCE = 0.5
_REPLAN_SUMMARY = 800


class Evidence(BaseModel):
    claim: str
    source: str


class Finding(BaseModel):
    summary: str
    evidence: list[Evidence]
    confidence: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class Result:
    task: Task
    finding: Finding | None = None
    response_id: str | None = None

    @property
    def summary(self) -> str:
        return self.finding.summary if self.finding else ""

    @property
    def setback(self) -> str | None:
        if self.finding is None:
            return "failed"
        if not any(item.claim.strip() and item.source.strip() for item in self.finding.evidence):
            return "missing evidence"
        return "low confidence" if self.finding.confidence < MIN_CONFIDENCE else None


def envelope(task: Task, dependencies: Sequence[Result], deadline: datetime, correlation_id: str) -> str:
    """Valid JSON of at most MAX_ENVELOPE characters. The longest texts are cut first, and no further."""
    schema = Finding.model_json_schema()

    def cut_to(length: int) -> str:
        content = {
            "objective": _cut(task.objective, length),
            "dependencies": [
                {
                    "name": result.task.name,
                    "summary": _cut(result.summary, length),
                    "response_id": result.response_id,
                    "setback": result.setback,
                }
                for result in dependencies
            ],
            "expected_schema": schema,
            "deadline": deadline.isoformat(timespec="seconds"),
            "correlation_id": correlation_id,
        }
        return json.dumps(content, ensure_ascii=False)

    lengths = range(1, MAX_ENVELOPE)
    return cut_to(bisect_right(lengths, MAX_ENVELOPE, key=lambda length: len(cut_to(length))))


def planning_request(question: str, results: Sequence[Result]) -> str:
    content: dict[str, object] = {"question": question}
    if results:
        content["finished"] = [
            result.task.model_dump() | {"summary": _cut(result.summary, _REPLAN_SUMMARY)}
            for result in results
            if not result.setback
        ]
        content["setbacks"] = [
            result.task.model_dump() | {"setback": result.setback} for result in results if result.setback
        ]
    return json.dumps(content, ensure_ascii=False)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
