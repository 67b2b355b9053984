"""--no-text keeps whatever the job's program wrote out of every output that is passed on."""

import base64
import gzip
import json
import re

import pytest
from support import builds, records
from support.records import EPOCH, MS, SECOND

SECRET = "patient-4711"
STACK = f"/srv/{SECRET}.py:3 in main"
END = EPOCH + 20 * SECOND
TIMEOUT = f"[gloo] Timed out waiting for {SECRET}"
OUTPUTS = [
    *(("export", "--format", name) for name in ("ndjson", "csv", "chrome", "perfetto", "rsc")),
    ("bundle",),
    ("report",),
]


def failed_job():
    """Rank 2 stops calling, and the others time out."""
    job = records.job(3, 30, stack=STACK)
    for rank in range(3):
        job += [
            {"type": "activity", "rank": rank, "start_ns": EPOCH, "end_ns": EPOCH + MS, "kind": kind, "name": SECRET}
            for kind in ("annotation", "phase")
        ]
        job += [{"type": "sample", "rank": rank, "ns": END - i * SECOND, "stack": STACK} for i in range(10, 0, -1)]
        job.append({"type": "alive", "rank": rank, "ns": END})
    for rank in range(2):
        job.append(records.op(rank, 30, 3, end_ns=END, state="aborted", stack=STACK))
        failure = {"exception": "RuntimeError", "message": TIMEOUT, "stack": STACK}
        job.append({"type": "failure", "rank": rank, "ns": END, **failure})
    return job


def unpacked(path):
    if path.is_dir():
        return b"".join(map(unpacked, path.iterdir()))
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    packed = re.findall(rb"H4sI[A-Za-z0-9+/]+=*", data)
    return data + b"".join(gzip.decompress(base64.b64decode(part)) for part in packed)


@pytest.mark.parametrize("command", OUTPUTS, ids=" ".join)
def test_a_planted_secret_is_in_no_output(rankscope, tmp_path, command):
    job = records.write(tmp_path / "job", failed_job())
    said = rankscope(*command, "--no-text", "-o", tmp_path / "without", job).stderr
    assert SECRET not in said
    assert SECRET.encode() not in unpacked(tmp_path / "without")
    rankscope(*command, "-o", tmp_path / "with", job)
    assert SECRET.encode() in unpacked(tmp_path / "with") or command[-1] == "csv"


def test_a_long_trace_loses_its_text_in_every_window(rankscope, tmp_path):
    job = records.write(tmp_path / "job", records.job(2, 2000, stack=STACK))
    rankscope("export", "--format", "rsc", "-o", tmp_path / "trace", job)
    stacks = [op.get("stack") for op in rankscope.records("--no-text", "--window-ops", 200, tmp_path / "trace")]
    assert stacks == [None] * 4000


@pytest.mark.parametrize("command", [("export",), ("export", "--format", "chrome", "--compute"), ("report",)])
def test_the_annotations_of_a_profile_are_text_too(rankscope, tmp_path, command):
    profile = builds.DATA / "cases" / "pytorch" / "periodic-ckpt-a"
    rankscope(*command, "--no-text", "-o", tmp_path / "out", profile)
    assert b"save_checkpoint" not in unpacked(tmp_path / "out")


def test_ranks_that_timed_out_are_still_victims(rankscope, tmp_path):
    job = records.write(tmp_path / "job", failed_job())
    rankscope("bundle", "--no-text", "-o", tmp_path / "bundle", job)
    answer = rankscope.why(tmp_path / "bundle")
    assert (answer["verdict"], answer["culprits"]) == ("hung", [2])
    messages = {failure["message"] for failure in rankscope.records(tmp_path / "bundle", kind="failure")}
    assert messages == {"DistBackendError, timed out"}
    assert SECRET not in json.dumps(answer)
