"""The scripts that feed `drain` to a scheduler. Neither Slurm nor node-problem-detector itself is run."""

import json
import os
import subprocess

import pytest
from support import builds
from support.evidence import LOADING, ON_GPU, count, late
from support.stuck_jobs import Job

DEPLOY = builds.ROOT / "deploy"
MONITOR = json.loads((DEPLOY / "node-problem-detector" / "monitor.json").read_text())
XID = "gpu_error: the GPU of rank 4 reported Xid 79"


def broken_gpu():
    return count(Job(6).train().stick(range(6)).end(), [4], "gpu_xid", 79)


def run(rankscope, script, *arguments, path=(), **settings):
    search = os.pathsep.join([*map(str, path), str(rankscope.command.parent), os.environ["PATH"]])
    environment = builds.environment(PATH=search, **settings)
    return subprocess.run([script, *arguments], env=environment, capture_output=True, text=True, timeout=60)


def check(rankscope, folder, node):
    """As the detector runs a rule: status 0 is OK, 1 is NonOK and any other Unknown, and the output is cut."""
    [rule] = MONITOR["rules"]
    result = run(rankscope, DEPLOY / rule["path"].removeprefix("/usr/share/rankscope/"), folder, NODE_NAME=node)
    message = result.stdout.strip()[: MONITOR["pluginConfig"]["max_output_length"]]
    return {0: "OK", 1: "NonOK"}.get(result.returncode, "Unknown"), message


def test_the_monitor_is_one_that_the_detector_accepts():
    assert MONITOR["plugin"] == "custom"
    assert [rule["condition"] for rule in MONITOR["rules"]] == [c["type"] for c in MONITOR["conditions"]]


def test_only_the_faulty_node_has_a_problem(rankscope, tmp_path):
    broken_gpu().write(tmp_path)
    assert check(rankscope, tmp_path, "gpu-02") == ("NonOK", XID)
    for other in ("gpu-01", "gpu-0"):
        assert check(rankscope, tmp_path, other) == ("OK", MONITOR["conditions"][0]["message"])


@pytest.mark.parametrize("job", [late(LOADING), late(ON_GPU, on_device=True)], ids=["the program's", "unproven"])
def test_other_faults_are_no_problem_of_a_node(rankscope, tmp_path, job):
    job.write(tmp_path)
    assert check(rankscope, tmp_path, "gpu-01")[0] == "OK"


def test_no_job_is_no_problem_and_no_folder_is_unknown(rankscope, tmp_path):
    assert check(rankscope, tmp_path, "gpu-01")[0] == "OK"
    assert check(rankscope, tmp_path / "absent", "gpu-01")[0] == "Unknown"


@pytest.mark.parametrize(("host", "is_drained"), [("gpu-02", True), ("ALL", False), ("gpu-[00-99]", False)])
def test_slurm_is_told_the_node_and_the_cause(rankscope, tmp_path, host, is_drained):
    job = broken_gpu().write(tmp_path / "job")
    job.write_text(job.read_text().replace("gpu-02", host))
    scontrol = tmp_path / "scontrol"
    scontrol.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    scontrol.chmod(0o755)
    result = run(rankscope, DEPLOY / "slurm" / "drain", job.parent, path=[tmp_path])
    expected = ["update", "NodeName=gpu-02", "State=DRAIN", f"Reason=rankscope: {XID}"] if is_drained else []
    assert (result.returncode, result.stdout.splitlines()) == (0, expected)
