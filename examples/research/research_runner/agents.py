"""Calls an agent on its own endpoint, and parses its structured reply."""

import time
from typing import TypeVar

from azure.ai.projects import AIProjectClient
from openai import APIError, APIStatusError, RateLimitError
from pydantic import BaseModel, ValidationError
from tenacity import Retrying, retry_if_exception_type, stop_before_delay, wait_random_exponential

Reply = TypeVar("Reply", bound=BaseModel)


class CallFailed(Exception):
    """Leaves out the service's own message, which may quote the prompt, so it is safe to log."""


def ask(
    project: AIProjectClient, agent: str, message: str, shape: type[Reply], seconds: float
) -> tuple[Reply, str]:
    """The reply and its response id."""
    deadline = time.monotonic() + seconds
    # The client's own retries would each get the whole timeout again.
    while_throttled = Retrying(
        retry=retry_if_exception_type(RateLimitError),
        wait=wait_random_exponential(max=30),
        stop=stop_before_delay(seconds),
        reraise=True,
    )
    try:
        with project.get_openai_client(agent_name=agent, max_retries=0) as client:
            response = while_throttled(
                lambda: client.responses.create(input=message, timeout=max(0, deadline - time.monotonic()))
            )
        return shape.model_validate_json(response.output_text), response.id
    except APIStatusError as error:
        raise CallFailed(f"{agent} gave HTTP {error.status_code} (request {error.request_id})") from None
    except APIError as error:
        raise CallFailed(f"{agent} did not answer ({type(error).__name__})") from None
    except ValidationError:
        raise CallFailed(f"{agent} did not reply with a {shape.__name__.lower()} in JSON") from None
