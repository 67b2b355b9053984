"""Checks that must hold on every ClickHouse engine."""

import json
import re
import urllib.parse

import pytest

from support import builds
from support.records import EPOCH, MS, write
from support.records import op as all_reduce
from support.simulator import simulate

HOSTILE = "o'brien\"; DROP TABLE ops; --\\ `x` & ?%20 é\t\x1b[31m\n"
DAY_NS = 86400 * 10**9
FIELDS = (
    "rank host comm comm_rank comm_size op seq peer root bytes enqueue_ns start_ns end_ns state timing dur_ns dtype "
    "algo proto channels device comm_name job"
).split()


def job_url(url, job):
    return f"{url}?job={urllib.parse.quote(job, safe='')}"


def assert_same_rows(engine, database, job, records):
    """The table holds the finished records, field for field."""
    rows = engine.rows(f"SELECT {', '.join(FIELDS)} FROM {database}.ops WHERE job = '{job}'")
    stored = [json.dumps({key: value for key, value in row.items() if value not in (None, "")}) for row in rows]
    finished = [record for record in records if record["state"] == "done"]
    assert sorted(stored) == sorted(json.dumps({k: record[k] for k in FIELDS if k in record}) for record in finished)


def declared_kinds():
    """Each kind's table, owner, and the types of its fields, from the one place that declares them."""
    header = (builds.ROOT / "src" / "format" / "kinds.h").read_text()
    fields = dict(re.findall(r"#define RS_FIELDS_OF_(\w+)\(X, R\)(.*?)\n\n", header, re.S))
    kinds = re.findall(r"X\((\w+), (\w+), \d+, (RANK|JOB)\)", header)
    return {
        kind: (table, owner, dict(re.findall(r"X\(R, (\w+), (\w+),", fields[kind]))) for kind, table, owner in kinds
    }


def write_every_kind(path, job, private=HOSTILE):
    """Two ranks, with an operation in flight, and ten records of each kind with every text and number filled in."""
    records = [{"type": "rank", "rank": rank, "host": "a", "pid": 7 + rank, "job": job} for rank in range(2)]
    records += [all_reduce(rank, seq, stack=private) for seq in range(100) for rank in range(2)]
    records += [all_reduce(0, 100, stack=private, end_ns=None, state="started")]
    for kind, (_, owner, fields) in declared_kinds().items():
        for number in range(10):
            values = {"TIME": EPOCH + 100 * number * MS, "NUMBER": number, "TEXT": HOSTILE, "PRIVATE": private}
            record = {key: values[field] for key, field in fields.items() if field in values}
            records.append(record | {"type": kind} | ({"rank": number % 2} if owner == "RANK" else {}))
    write(path, records)


def check_every_kind(rankscope, engine, database, folder):
    for form in ("ndjson", "rsc"):
        write_every_kind(folder / "records", form)
        rankscope("export", "--format", form, "-o", folder / form, folder / "records")
        url = job_url(f"{engine.url}/{database}", form)
        for _ in range(2):
            rankscope("ship", url, folder / form)
        expected = rankscope.records(folder / form, kind=None)
        assert {record["type"] for record in expected} >= set(declared_kinds())
        assert rankscope.records(url, kind=None) == expected
        stretch = ("--since", "+250ms", "--until", "+650ms")
        assert rankscope.records(*stretch, url, kind=None) == rankscope.records(*stretch, folder / form, kind=None)
        for table in {table for table, _, _ in declared_kinds().values()} - {"gaps"}:
            assert engine.count(f"{database}.{table} WHERE job = '{form}'") == 10, table


def write_twenty_jobs(folder):
    """Over five racks and four days. rack3-001 is slow in each of its jobs, and two other hosts once each."""
    truths = {}
    for number in range(20):
        fault, culprit = {0: ("late_enqueue", 2), 6: ("never_started", 9), 7: ("uneven_data", -1)}.get(
            number, ("none", -1)
        )
        if number % 5 == 3:
            fault, culprit = "late_device", 8 + number % 8
        path = folder / f"job-{number}.ndjson"
        shape = {"steps": 24, "layers": 2, "seed": number + 1, "start_ns": 1766630000 * 10**9 + number // 5 * DAY_NS}
        truths[path.stem] = simulate(
            path,
            build=builds.RELEASE,
            job=path.stem,
            host_prefix=f"rack{number % 5}-",
            fault=fault,
            culprit=culprit,
            **shape,
        )
        library = f'"type":"rank","library":"NCCL 2.{27 + number % 2}"'
        path.write_text(path.read_text().replace('"type":"rank"', library))
    return truths


def bus_bandwidth(paths):
    """Worked out apart from rankscope: bus bytes over the shortest duration of each all-reduce."""
    shortest = {}
    for path in paths:
        for op in map(json.loads, path.read_text().splitlines()):
            if op.get("op") == "all_reduce":
                moved = op["bytes"] * 2 * (op["comm_size"] - 1) / op["comm_size"]
                key, timed = (op["job"], op["comm"], op["seq"]), (op["dur_ns"], moved)
                shortest[key] = min(shortest.get(key, timed), timed)
    return len(shortest), sum(moved for _, moved in shortest.values()) / sum(ns for ns, _ in shortest.values())


def check_fleet_of_twenty(rankscope, url, other_url, folder):
    truths = write_twenty_jobs(folder)
    rankscope("ship", url, folder)
    first = rankscope("fleet", "--json", other_url)
    assert "judged 20 jobs" in first.stderr
    again = rankscope("fleet", "--json", url)
    assert (again.stdout, again.stderr) == (first.stdout, "")
    answer = json.loads(first.stdout)

    hosts = [(host["host"], host["jobs_blamed"], host["jobs"]) for host in answer["hosts"]]
    assert hosts == [("rack3-001", 4, 4), ("rack1-001", 1, 4), ("rack0-000", 1, 4)]

    assert {job["job"]: job["verdict"] for job in answer["jobs"]} == {job: t["verdict"] for job, t in truths.items()}
    hung, *others = answer["jobs"]
    assert (hung["job"], hung["gpu_hours_lost"]) == ("job-6", pytest.approx(16 * 120 / 3600, rel=0.05))
    slow = next(job for job in others if job["job"] == "job-3")
    assert slow["gpu_hours_lost"] / slow["gpu_hours"] == pytest.approx(0.15, abs=0.04)

    last_day = json.loads(rankscope("fleet", "--json", "--since", "2025-12-28T00:00:00", url).stdout)
    assert (len(last_day["jobs"]), [host["jobs_blamed"] for host in last_day["hosts"]]) == (5, [1])
    older, newer = last_day["bandwidth"]
    assert (older["library"], newer["library"], newer["day"], newer["jobs"]) == (
        "NCCL 2.27",
        "NCCL 2.28",
        "2025-12-28",
        3,
    )
    count, gbs = bus_bandwidth(folder / f"job-{number}.ndjson" for number in (15, 17, 19))
    assert (newer["collectives"], newer["busbw_gbs"]) == (count, pytest.approx(gbs, rel=1e-4))
