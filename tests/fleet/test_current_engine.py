"""The schema and every query again, on a current ClickHouse engine."""

import json

import pytest
from support import clickhouse
from support.fleets import DAY_NS, HOSTILE, assert_same_rows, check_every_kind, check_fleet_of_twenty, job_url
from support.records import EPOCH, op, write
from support.simulator import simulate


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with clickhouse.current_engine(tmp_path_factory.mktemp("chdb")) as site:
        yield site


@pytest.fixture(scope="module", params=["alone", "sharded"])
def database(request, rankscope, engine):
    cluster = ["--cluster", clickhouse.CLUSTER] if request.param == "sharded" else []
    rankscope("ship", f"{engine.url}/{request.param}", *cluster)
    return request.param


def test_fleet(rankscope, engine, tmp_path):
    url = f"{engine.url}/twenty"
    rankscope("ship", url, "--cluster", clickhouse.CLUSTER)
    check_fleet_of_twenty(rankscope, url, url, tmp_path)


def test_a_job_comes_back_whole_or_by_time(rankscope, engine, database, tmp_path):
    simulate(
        tmp_path / "job",
        format="rsc",
        job=HOSTILE,
        fault="never_started",
        links=True,
        data=2,
        layer_time="40ms",
        steps=30,
    )
    url = job_url(f"{engine.url}/{database}", HOSTILE)
    rankscope("ship", url, tmp_path / "job")
    assert rankscope.why(url) == rankscope.why(tmp_path / "job")
    assert rankscope.records("--since", "+5s", url) == rankscope.records("--since", "+5s", tmp_path / "job")
    answer = json.loads(rankscope("fleet", "--json", url).stdout)
    assert (answer["hosts"][0]["host"], answer["jobs"][0]["job"]) == ("gpu-000", HOSTILE)
    assert answer["bandwidth"][0]["collectives"] > 0
    assert "the newest are" in rankscope("why", f"{engine.url}/{database}", status=1).stderr


def test_every_kind_of_record_travels(rankscope, engine, database, tmp_path):
    check_every_kind(rankscope, engine, database, tmp_path)


def test_a_batch_may_span_more_days_than_one_insert_can(rankscope, engine, tmp_path):
    write(tmp_path / "daily", [op(0, day, size=1, at=EPOCH + day * DAY_NS) for day in range(130)])
    assert "loaded 130 " in rankscope("ship", "--retry-for", 0, f"{engine.url}/days", tmp_path / "daily").stderr
    assert engine.sql("SELECT count(), uniqExact(day) FROM days.ops") == "130\t130"


def test_a_lower_limit_on_days_is_not_waited_out(rankscope, engine, tmp_path):
    write(tmp_path / "daily", [op(0, day, size=1, at=EPOCH + day * DAY_NS) for day in range(3)])
    engine.sql("SET max_partitions_per_insert_block = 2")
    try:
        said = rankscope("ship", f"{engine.url}/strict", tmp_path / "daily", status=1).stderr
    finally:
        engine.sql("SET max_partitions_per_insert_block = DEFAULT")
    assert "Too many partitions" in said and "trying again" not in said


def test_rows_past_the_checkpoint_are_not_sent_again(rankscope, engine, tmp_path):
    simulate(tmp_path / "job", format="rsc", steps=3)
    rankscope("ship", f"{engine.url}/resumed", tmp_path / "job")
    engine.sql("TRUNCATE TABLE resumed.ranks")
    odd = engine.count("resumed.ops WHERE ordinal % 2 = 1")
    engine.sql("DELETE FROM resumed.ops WHERE ordinal % 2 = 1")
    assert f"loaded {odd:,} " in rankscope("ship", f"{engine.url}/resumed", tmp_path / "job").stderr
    assert_same_rows(engine, "resumed", "simulated", rankscope.records(tmp_path / "job"))


def test_the_printed_schema_is_accepted_and_expires_rows(rankscope, engine):
    for statement in rankscope("ship", "--print-schema", f"{engine.url}/printed").stdout.split(";")[:-1]:
        engine.sql(statement)
    rankscope("fleet", f"{engine.url}/printed")
    for days in (-2, 2):
        engine.sql(f"INSERT INTO printed.ops (day, expires) SELECT today() - 9 + {days}, today() + {days}")
    engine.sql("OPTIMIZE TABLE printed.ops FINAL")
    assert engine.sql("SELECT expires - today() FROM printed.ops") == "2"
