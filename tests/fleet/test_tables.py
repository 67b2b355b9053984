"""Every kind of record travels, and the tables of the first release are read whole and brought up to date."""

import json
import re

import pytest
from support import builds, clickhouse
from support.fleets import check_every_kind, job_url, write_every_kind
from support.records import EPOCH
from support.simulator import simulate

SECRET = "a-users-secret"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with clickhouse.one_server(tmp_path_factory.mktemp("clickhouse")) as started:
        yield started


def restore_released_tables(server, database):
    """Release 0.1.0 shipped tests/data/format-1 and a simulated hang, and judged both. Each line is a statement."""
    server.sql(f"CREATE DATABASE {database}")
    for statement in (builds.DATA / "clickhouse-1" / "tables.sql").read_bytes().splitlines():
        server.sql(statement.replace(b" released.", f" {database}.".encode(), 1))
    return f"{server.url}/{database}"


def test_every_kind_of_record_travels(rankscope, server, tmp_path):
    check_every_kind(rankscope, server, "kinds", tmp_path)


def test_how_a_launcher_saw_its_workers_end_travels_and_gives_fleet_its_cause(rankscope, server, tmp_path):
    job = dict(format="rsc", tensor=2, data=2, layers=2, steps=8, marks=True, endings=True, culprit=2)
    for fault in ("exception", "dead_rank"):
        simulate(tmp_path / fault, fault=fault, job=fault, **job)
        rankscope("ship", f"{server.url}/endings", tmp_path / fault)
        assert rankscope.why(job_url(f"{server.url}/endings", fault)) == rankscope.why(tmp_path / fault)
    simulate(tmp_path / "host", fault="dead_host", job="host", **job | dict(data=12, culprit=9))
    rankscope("ship", f"{server.url}/endings", tmp_path / "host")
    answer = json.loads(rankscope("fleet", "--json", f"{server.url}/endings").stdout)
    [lost] = rankscope.why(tmp_path / "host")["findings"]
    of_the_host = (lost["cause"]["kind"], lost["action"])
    assert {job["job"]: (job["cause"], job["action"]) for job in answer["jobs"]} == {
        "exception": ("exception", "fix_program"),
        "dead_rank": ("signal", "investigate"),
        "host": of_the_host,
    }
    hosts = {host["host"]: (host["causes"], host["action"]) for host in answer["hosts"]}
    assert hosts == {"gpu-001": of_the_host}


@pytest.mark.parametrize("form", ["ndjson", "rsc"])
def test_no_text_stores_none_of_it(rankscope, server, tmp_path, form):
    write_every_kind(tmp_path / "records", "private", private=SECRET)
    rankscope("export", "--format", form, "-o", tmp_path / "job", tmp_path / "records")
    for database, options in ((f"all_{form}", []), (f"bare_{form}", ["--no-text"])):
        rankscope("ship", *options, f"{server.url}/{database}", tmp_path / "job")
        tables = server.sql(f"SHOW TABLES FROM {database}").split()
        having = {table for table in tables if SECRET in server.sql(f"SELECT * FROM {database}.{table}")}
        assert having == set() if options else having >= {"ops", "ranks", "failures", "samples", "log_lines"}
    stored = rankscope.records(job_url(f"{server.url}/bare_{form}", "private"), kind=None)
    assert stored == rankscope.records("--no-text", tmp_path / "job", kind=None)


def test_released_tables_are_read_whole_before_and_after_they_are_updated(rankscope, server, tmp_path):
    url = restore_released_tables(server, "earlier")
    sample = builds.DATA / "format-1"

    def check():
        assert rankscope.records(job_url(url, "sample"), kind=None) == rankscope.records(sample, kind=None)
        verdict = rankscope.why(job_url(url, "stuck"))
        assert (verdict["verdict"], verdict["culprits"]) == ("hung", [2])
        assert verdict["coverage"]["ops"] == 112
        assert re.findall(r"^\* +(\d+)", rankscope("top", "--once", job_url(url, "stuck")).stdout, re.M) == ["2"]
        answer = json.loads(rankscope("fleet", "--json", "--judge", "none", job_url(url, "stuck")).stdout)
        assert (answer["jobs"][0]["verdict"], answer["hosts"][0]["host"]) == ("hung", "gpu-000")

    check()
    assert "judged 2 jobs" in rankscope("fleet", "--judge", "all", url).stderr
    assert "loaded 0 " in rankscope("ship", url, sample).stderr
    check()
    check_every_kind(rankscope, server, "earlier", tmp_path)
    answer = json.loads(rankscope("fleet", "--json", "--judge", "all", job_url(url, "stuck")).stdout)
    assert answer["jobs"][0]["action"] == rankscope.why(job_url(url, "stuck"))["action"]


def test_records_that_the_tables_had_no_room_for_are_sent_once_they_have(rankscope, server, tmp_path):
    """Only --cluster can update sharded tables, so until then the operations go alone."""
    restore_released_tables(server, "template")
    server.sql("CREATE DATABASE waiting")
    for table in ("ops", "ranks", "findings", "verdicts"):
        server.sql(f"CREATE TABLE waiting.{table}_local AS template.{table}")
        engine = f"Distributed({clickhouse.CLUSTER}, waiting, {table}_local, cityHash64(job))"
        server.sql(f"CREATE TABLE waiting.{table} AS template.{table} ENGINE = {engine}")
    simulate(tmp_path / "job", format="rsc", tensor=2, data=2, layers=2, steps=4, marks=True, start_ns=EPOCH)
    url = job_url(f"{server.url}/waiting", "simulated")
    assert "only operations are loaded" in rankscope("ship", url, tmp_path / "job").stderr
    assert rankscope.records(url) == rankscope.records(tmp_path / "job") and not rankscope.records(url, kind="step")
    assert "loaded 0 " in rankscope("ship", "--cluster", clickhouse.CLUSTER, url, tmp_path / "job").stderr
    assert rankscope.records(url, kind="step") == rankscope.records(tmp_path / "job", kind="step") != []
