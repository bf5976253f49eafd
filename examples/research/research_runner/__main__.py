"""Researches a question with the fleet. Prints the thesis and a report as JSON."""

import argparse
import json
import logging
import os
import sys
from dataclasses import asdict

from azure.ai.projects import AIProjectClient
from azure.core.exceptions import ClientAuthenticationError
from azure.identity import DefaultAzureCredential

from research_runner.agents import CallFailed
from research_runner.plan import PlanRejected
from research_runner.run import Research, log


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m research_runner", description=__doc__)
    parser.add_argument("question")
    question = parser.parse_args().question
    if not question.strip():
        sys.exit("Error: the question is empty.")
    if not (endpoint := os.environ.get("FOUNDRY_PROJECT_ENDPOINT", "")).startswith("https://"):
        sys.exit("Error: set FOUNDRY_PROJECT_ENDPOINT to the project's https:// endpoint.")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        with DefaultAzureCredential() as credential, AIProjectClient(endpoint, credential) as project:
            thesis, report = Research(project, question).run()
    except ClientAuthenticationError:
        sys.exit("Error: cannot sign in. Run `azd auth login` or `az login`.")
    except (CallFailed, PlanRejected) as error:
        sys.exit(f"Error: there is no plan: {error}.")
    print(json.dumps({"thesis": thesis and thesis.model_dump(), "report": asdict(report)}, indent=2))
    if thesis is None:
        sys.exit("Error: the synthesis failed.")


if __name__ == "__main__":
    main()
