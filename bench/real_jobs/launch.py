"""Runs one job under `rankscope run`, and keeps what it leaves."""

from __future__ import annotations

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from real_jobs import quota
from real_jobs.catalogue import FAULTS, Course, Fault
from real_jobs.job.plan import PLAN_FILE, Plan

PACKAGE = Path(__file__).resolve().parent
TRACE_FOLDER = "trace"
CONSOLE_FILE = "console.log"  # what torchrun and the job printed
VERDICT_FILE = "verdict.txt"  # what `run` printed
RESULT_FILE = "result.json"  # written last: a folder without it is run again

TIME_LIMIT_S = 300
POLL_S = 0.05


class NotAsPlanned(Exception):
    """The job says nothing about the verdict, because its fault was not what happened."""


def planted_cause(fault: Fault) -> dict[str, object]:
    for path in (PACKAGE / "job").glob("*.py"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.endswith(f"# planted: {fault.line}"):
                return {"kind": fault.cause, "file": path.name, "line": number}
    return {"kind": fault.cause, "file": None, "line": None}


def torchrun(python: str, plan: Plan) -> list[str]:
    restarts = int(FAULTS[plan.fault].course == Course.RESTARTS)
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    workers = [f"--nproc-per-node={plan.ranks}", f"--max-restarts={restarts}", "-m", "real_jobs.job"]
    return [python, "-m", "torch.distributed.run", *rendezvous, *workers]


def environment(plan: Plan) -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("RANKSCOPE_")},
        "PYTHONPATH": str(PACKAGE.parent),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "TORCH_FR_BUFFER_SIZE": "2000",
        # In a store that outlives an attempt, the next one finds the addresses of ranks that are gone.
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": str(int(FAULTS[plan.fault].course == Course.RESTARTS)),
    }


def console_of(folder: Path) -> str:
    return (folder / CONSOLE_FILE).read_text(errors="replace")


def cancel(process: subprocess.Popen[bytes], plan: Plan, folder: Path) -> None:
    """As Ctrl-C does, which reaches the launcher, or as scancel does, which reaches every process."""
    deadline = time.monotonic() + TIME_LIMIT_S
    while f"step {plan.fault_step} done" not in console_of(folder):
        if process.poll() is not None or time.monotonic() > deadline:
            raise NotAsPlanned("it did not reach the step at which it is cancelled")
        time.sleep(POLL_S)
    if plan.fault == "interrupted":
        process.send_signal(signal.SIGINT)
        return
    process.terminate()
    for pid in re.findall(r"has pid (\d+)", console_of(folder)):
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGTERM)


def run_to_end(command: Path, python: str, plan: Plan, folder: Path) -> int:
    variables = environment(plan)
    with ExitStack() as stack:
        if plan.fault == "cpu_quota":
            try:
                variables["LIMITED_CGROUP"] = str(stack.enter_context(quota.limited_cgroup()))
            except OSError as error:
                raise NotAsPlanned(f"no CPU quota can be set here: {error}") from error
        # The job's output is kept apart from the verdict, so that it can be judged alone.
        redirected = ["sh", "-c", f'ulimit -c 0; exec "$@" >{CONSOLE_FILE} 2>&1', "sh", *torchrun(python, plan)]
        verdict = stack.enter_context((folder / VERDICT_FILE).open("wb"))
        traced = [str(command), "run", "-o", TRACE_FOLDER, "--", *redirected]
        process = stack.enter_context(subprocess.Popen(traced, cwd=folder, env=variables, stderr=verdict))
        stack.callback(process.terminate)
        if FAULTS[plan.fault].course == Course.CANCELLED:
            cancel(process, plan, folder)
        try:
            return process.wait(TIME_LIMIT_S)
        except subprocess.TimeoutExpired as error:
            raise NotAsPlanned(f"it had not ended after {TIME_LIMIT_S} s") from error


def check_course(plan: Plan, status: int, console: str) -> None:
    if (status == 0) != FAULTS[plan.fault].finishes:
        raise NotAsPlanned(f"it ended with status {status}")
    if not plan.fault.startswith("absent") and f"step {plan.fault_step - 2} done" not in console:
        raise NotAsPlanned("it failed before its fault")


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def is_kept(folder: Path) -> bool:
    return (folder / RESULT_FILE).exists()


def launch(command: Path, python: str, plan: Plan, folder: Path) -> str:
    """Replaces the folder's contents with a new run of the job, and says what it cost."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / PLAN_FILE).write_text(json.dumps(asdict(plan), indent=1))
    (folder / CONSOLE_FILE).touch()
    began_s, cpu_before_s = time.monotonic(), children_cpu_s()
    status = run_to_end(command, python, plan, folder)
    wall_s, cpu_s = round(time.monotonic() - began_s, 1), round(children_cpu_s() - cpu_before_s, 1)
    check_course(plan, status, console_of(folder))
    result = {"status": status, "wall_s": wall_s, "cpu_s": cpu_s, "cause": planted_cause(FAULTS[plan.fault])}
    (folder / RESULT_FILE).write_text(json.dumps(result, indent=1))
    return f"{wall_s} s, {cpu_s} s of CPU"
