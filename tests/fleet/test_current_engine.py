"""The schema and every query again, on a current ClickHouse engine."""

import json

import pytest
from support import clickhouse
from support.fleets import HOSTILE, assert_same_rows, check_fleet_of_twenty, job_url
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
