"""The PyTorch processes. All start at once, since each takes many seconds, then take turns."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from session import BenchError, Session

ANSWER_TIMEOUT_S = 120
EXIT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Setup:
    build: str | None  # a key of Session.libraries
    cores: int = 0
    options: dict[str, str] = field(default_factory=dict)


SETUPS = {
    "stock": Setup(None),
    "feedshim": Setup("feedshim"),
    "no-staging": Setup("feedshim", options={"FEEDSHIM_DEVICE_POOL_SIZE": "0"}),
    "stock-2-cores": Setup(None, cores=2),
    "feedshim-2-cores": Setup("feedshim", cores=2),
}


class Worker:
    def __init__(self, session: Session, name: str, program: list[str]) -> None:
        setup = SETUPS.get(name, Setup(name))
        library = session.libraries[setup.build] if setup.build else None
        self.cores = setup.cores
        options = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", **setup.options}
        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, *program],
            cwd=Path(__file__).parent,
            env=session.environment(name, library, options),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def send(self, command: str, /, **arguments: object) -> None:
        assert self.process.stdin
        # A worker that has died shows when its answer is read.
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([command, arguments]).encode() + b"\n")

    def receive(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], ANSWER_TIMEOUT_S)[0]:
            self.kill()
            raise BenchError(f"the {self.name} process gave no answer in {ANSWER_TIMEOUT_S} s")
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"the {self.name} process ended with status {self.process.wait()}")
        answer = json.loads(line)
        if "error" in answer:
            raise BenchError(f"in the {self.name} process: {answer['error']}")
        return answer["result"]

    def ask(self, command: str, /, **arguments: object) -> Any:
        self.send(command, **arguments)
        return self.receive()

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class WorkerGroup:
    def __init__(self, session: Session, names: Iterable[str], program: list[str]) -> None:
        """`program` is Python's arguments, for one that uses serving.py."""
        self.session = session
        self.workers = {name: Worker(session, name, program) for name in names}

    @contextlib.contextmanager
    def running(self, label: str) -> Iterator[WorkerGroup]:
        """Closes the group afterwards. A failure is recorded under `label`."""
        try:
            yield self
        except BenchError as error:
            self.session.fail(label, error)
        except KeyboardInterrupt:
            for worker in self.workers.values():
                worker.kill()
            raise
        finally:
            self.close(label)

    def start(self) -> None:
        for worker in self.workers.values():
            worker.send("start", cores=worker.cores)
        for version in filter(None, self.collect(self.workers).values()):
            self.session.results["machine"]["framework"] = version

    def collect(self, names: Iterable[str]) -> dict[str, Any]:
        """Reads every answer even if one is an error, so that none is left for the next row."""
        answers, errors = {}, []
        for name in names:
            try:
                answers[name] = self.workers[name].receive()
            except BenchError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return answers

    def ask_all(self, names: list[str], command: str, /, **arguments: object) -> dict[str, Any]:
        """For work that is not timed: all do it at once."""
        for name in names:
            self.workers[name].send(command, **arguments)
        return self.collect(names)

    def close(self, label: str) -> None:
        for worker in self.workers.values():
            assert worker.process.stdin
            worker.process.stdin.close()
        for name, worker in self.workers.items():
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.process.wait(EXIT_TIMEOUT_S)
            worker.kill()
            self.session.keep_report(name, f"{label}/")
