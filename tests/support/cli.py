"""Runs the command line: in this process, which is quick, or as a process of its own."""

import io
import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from foundry_fleet.cli.main import run

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "agent_definitions"
COMMAND = [sys.executable, "-m", "foundry_fleet"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@contextmanager
def like_a_process():
    """A command that fails leaves reads in flight. Its process would end them; here they must not
    turn up in a later request log."""
    before = set(threading.enumerate())
    try:
        yield
    finally:
        deadline = time.monotonic() + 1
        for thread in set(threading.enumerate()) - before:
            if thread.is_alive() and not thread.daemon:
                thread.join(max(0, deadline - time.monotonic()))


@like_a_process()
def cli(*arguments, code=0, typed=None):
    """Fails the test unless the exit code is `code` (None for any). `typed` puts a person at the terminal."""
    out, err = io.StringIO(), io.StringIO()
    stdin = io.StringIO() if typed is None else Keyboard(typed)
    with redirect_stdout(out), redirect_stderr(err), mock.patch.object(sys, "stdin", stdin):
        result = Result(run([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())
    assert code in (None, result.code), f"exit {result.code}, not {code}:\n{result.text}"
    return result


def start(*arguments, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **{"encoding": "utf-8"} | streams | options)


def finish(process):
    out, err = process.communicate(timeout=60)
    assert "Traceback" not in err, err
    return Result(process.returncode, out, err)
