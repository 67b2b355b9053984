"""ship, fleet and ClickHouse URLs, against two real shards."""

import json
import shutil
import ssl
import subprocess
import urllib.parse

import pytest
from support import builds, clickhouse, rsc
from support.clickhouse import CLUSTER, PASSWORD, USER, forward_to
from support.fleets import HOSTILE, assert_same_rows, check_fleet_of_twenty, job_url
from support.servers import Background, free_ports, wait_for
from support.simulator import simulate

SMALL_BATCHES = ("--batch-rows", 5000)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    servers = clickhouse.start_shards(tmp_path_factory.mktemp("clickhouse"), 2)
    try:
        for server in servers:
            server.wait()
        yield servers
    finally:
        for server in servers:
            server.kill()


def make_sharded(rankscope, shards, database):
    for server in shards:
        rankscope("ship", "--to", f"{server.url}/{database}", "--cluster", CLUSTER)
    return [f"{server.url}/{database}" for server in shards]


@pytest.fixture(scope="module")
def urls(rankscope, shards):
    """One sharded database, as each shard offers it."""
    return make_sharded(rankscope, shards, "both")


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    simulate(folder, format="rsc", job="long", steps=150, build=builds.RELEASE)
    rows = sum(rank["ops"] for rank in builds.RELEASE.stats(folder)["ranks"])
    return folder, rows


def assert_each_row_once(server, database, rows):
    assert server.sql(f"SELECT count(), uniqExact(rank, comm, op, seq) FROM {database}.ops") == f"{rows}\t{rows}"


def keep_duplicates(servers, table):
    """Merges would hide a row that was sent twice."""
    for server in servers:
        statement = server.sql(f"SHOW CREATE TABLE {table} FORMAT TSVRaw")
        server.sql(f"DROP TABLE {table}")
        server.sql(statement.replace("ReplacingMergeTree", "MergeTree"))


FAULTS = {
    "none": {"gaps": True},
    "late_device": {"pipeline": 2, "data": 4},
    "slow_link": {"links": True, "steps": 20},
    "never_enqueued": {"pipeline": 2, "data": 4, "microbatches": 2},
    "deadlock": {},
    "wrong_size": {"aborts": True},
    "dead_rank": {},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_why_says_the_same_from_two_shards_as_from_the_files(rankscope, urls, tmp_path, fault):
    truth = simulate(tmp_path / "job", format="rsc", fault=fault, job=fault, **{"steps": 30} | FAULTS[fault])
    for node, url in enumerate(urls):
        rankscope("ship", "--to", url, "--host", f"gpu-00{node}", tmp_path / "job")
    verdict = rankscope.why(job_url(urls[0], fault))
    assert verdict == rankscope.why(tmp_path / "job")
    assert verdict["culprits"] == truth["culprits"]
    assert fault == "none" or verdict["verdict"] == truth["verdict"]


def test_every_record_comes_back_and_members_meet_on_one_shard(rankscope, shards, urls, tmp_path):
    options = {"pipeline": 2, "data": 4, "microbatches": 2, "links": True, "gaps": True, "steps": 4}
    simulate(tmp_path / "job", format="rsc", job="whole", fault="stalled_transfer", **options)
    rankscope("ship", urls[0], tmp_path / "job")
    url = job_url(urls[1], "whole")
    assert rankscope.records(url, kind=None) == rankscope.records(tmp_path / "job", kind=None)
    assert rankscope.stats(url) == rankscope.stats(tmp_path / "job")
    assert_same_rows(shards[0], "both", "whole", rankscope.records(tmp_path / "job"))
    query = "SELECT DISTINCT comm, seq FROM both.ops_local WHERE job = 'whole'"
    first, second = (set(server.sql(query).splitlines()) for server in shards)
    assert first and second and not first & second


@pytest.mark.parametrize("window", [("+4s", "+9s"), ("-3s", None), (None, "1766630005")])
def test_a_time_window_selects_the_same_records(rankscope, urls, tmp_path, window):
    simulate(tmp_path / "job", format="rsc", job="window", data=2, steps=60, layer_time="16ms")
    rankscope("ship", urls[0], tmp_path / "job")
    given = {name: value for name, value in zip(("since", "until"), window) if value}
    expected = rankscope.records(*(f"--{name}={value}" for name, value in given.items()), tmp_path / "job")
    assert 0 < len(expected) < len(rankscope.records(tmp_path / "job"))
    assert rankscope.records(job_url(urls[0], "window") + "".join(f"&{k}={v}" for k, v in given.items())) == expected


def test_a_rank_too_long_for_one_query(urls, tmp_path):
    rankscope = builds.RELEASE
    ranks = {0: 3, 1: 260_000, 2: 3}
    line = '{{"type":"op","job":"deep","rank":{},"comm":"c","op":"all_reduce","seq":{},"start_ns":{},"dur_ns":5}}\n'
    with (tmp_path / "records").open("w") as records:
        records.writelines(line.format(rank, seq, 10**18 + 10 * seq) for rank in ranks for seq in range(ranks[rank]))
    rankscope("export", "--format", "rsc", "-o", tmp_path / "job", tmp_path / "records")
    rankscope("ship", urls[0], tmp_path / "job")
    assert rankscope.stats(job_url(urls[0], "deep")) == rankscope.stats(tmp_path / "job")


def test_ndjson_with_restarts_and_no_job_id(rankscope, urls, tmp_path):
    lines = []
    for run, fault in enumerate(["never_started", "late_device"]):
        simulate(tmp_path / "run", fault=fault, seed=run + 1, data=4, start_ns=(1766630000 + 3600 * run) * 10**9)
        lines += (tmp_path / "run").read_text().replace(',"job":"simulated"', "").splitlines()
    path = tmp_path / "nameless"
    path.write_bytes("\r\n".join(lines).encode("utf-16"))
    rankscope("ship", "--batch-rows", 3000, urls[0], path)
    assert "loaded 0 " in rankscope("ship", urls[0], path).stderr
    for run, verdict in (("1", "hung"), ("2", "slow")):
        there, here = (rankscope.why("--run", run, source) for source in (job_url(urls[0], "nameless"), path))
        assert (there["verdict"], there["culprits"]) == (verdict, here["culprits"])
    answer = json.loads(rankscope("fleet", "--json", job_url(urls[0], "nameless")).stdout)
    assert [(job["job"], job["runs"], job["verdict"]) for job in answer["jobs"]] == [("nameless", 2, "hung")]


def test_a_cut_file_and_a_copy_read_as_they_do_on_disk(rankscope, shards, tmp_path):
    simulate(tmp_path / "job", format="rsc", data=2, steps=30)
    whole = (tmp_path / "job" / "rank1.rsc").read_bytes()
    (tmp_path / "job" / "rank1.rsc").write_bytes(whole[: len(whole) // 2])
    shutil.copytree(tmp_path / "job", tmp_path / "backup")
    url = job_url(f"{shards[0].url}/cut", "simulated")
    assert "cut off" in rankscope("ship", url, tmp_path).stderr
    assert rankscope.records(url, kind="gap") == rankscope.records(tmp_path / "job", kind="gap") != []
    assert_same_rows(shards[0], "cut", "simulated", rankscope.records(tmp_path / "job"))
    (tmp_path / "job" / "rank1.rsc").write_bytes(whole)
    rankscope("ship", url, tmp_path)
    assert rankscope.why(url) == rankscope.why(tmp_path / "job")


def test_other_tools_traces(rankscope, urls, traces):
    folders = [path for path in sorted(traces.iterdir()) if "straggler" in path.name or "mismatch" in path.name]
    assert folders
    for folder in folders[:4]:
        rankscope("ship", urls[0], "--job", folder.name, folder)
        there, here = rankscope.why(job_url(urls[1], folder.name)), rankscope.why(folder)
        assert (there["verdict"], there["culprits"]) == (here["verdict"], here["culprits"]), folder


def test_fleet_finds_the_one_bad_host_across_twenty_jobs(rankscope, shards, tmp_path):
    first, second = make_sharded(rankscope, shards, "twenty")
    check_fleet_of_twenty(rankscope, first, second, tmp_path)
    reader = {"CLICKHOUSE_USER": "reader"}
    assert rankscope("fleet", "--show", "hosts,jobs", first, env=reader).stdout.splitlines()[2].startswith("rack3-001")
    assert "--judge none" in rankscope("fleet", "--judge", "all", first, env=reader, status=1).stderr
    assert rankscope.why(job_url(first.replace("//", "//reader@"), "job-3"))["verdict"] == "slow"


def test_a_job_is_judged_again_when_more_of_it_arrives(rankscope, urls, tmp_path):
    simulate(tmp_path / "job", format="rsc", job="halves", fault="never_started", culprit=12, steps=10)
    for host, blamed in (("gpu-000", []), ("gpu-001", ["gpu-001"])):
        rankscope("ship", urls[0], "--host", host, tmp_path / "job")
        answer = json.loads(rankscope("fleet", "--json", job_url(urls[0], "halves")).stdout)
        assert [host["host"] for host in answer["hosts"]] == blamed
        assert [job["runs"] for job in answer["jobs"]] == [1]


def test_names_stay_text(rankscope, shards, urls, tmp_path):
    simulate(tmp_path / "job", format="rsc", job=HOSTILE, host_prefix=HOSTILE, fault="late_device", data=4, steps=30)
    rankscope("ship", urls[0], tmp_path / "job")
    assert "loaded 0 " in rankscope("ship", urls[0], tmp_path / "job").stderr
    url = job_url(urls[0], HOSTILE)
    assert rankscope.why(url) == rankscope.why(tmp_path / "job")
    answer = json.loads(rankscope("fleet", "--json", url).stdout)
    assert (answer["jobs"][0]["job"], answer["hosts"][0]["host"]) == (HOSTILE, HOSTILE + "000")
    assert "\x1b" not in rankscope("fleet", url).stdout
    assert "there is no job" in rankscope("why", job_url(urls[0], "x' OR '1'='1"), status=1).stderr


def test_killing_ship_in_mid_load_loses_and_repeats_nothing(rankscope, shards, long_job, tmp_path):
    folder, rows = long_job
    url = make_sharded(rankscope, shards, "killed")[0]
    keep_duplicates(shards, "killed.ops_local")
    for _ in range(2):
        before = shards[0].count("killed.ops")
        with Background(tmp_path / "log", rankscope.command, "ship", *SMALL_BATCHES, url, folder):
            wait_for(lambda before=before: shards[0].count("killed.ops") > before, "more rows", pause=0.005)
    assert shards[0].count("killed.ops") < rows
    rankscope("ship", url, folder)
    assert_each_row_once(shards[0], "killed", rows)
    assert builds.RELEASE.stats(job_url(url, "long")) == builds.RELEASE.stats(folder)


@pytest.mark.parametrize("victim", [0, 1], ids=["the one spoken to", "the other shard"])
def test_killing_a_server_in_mid_load_loses_and_repeats_nothing(rankscope, shards, long_job, tmp_path, victim):
    folder, rows = long_job
    database = f"crash{victim}"
    url = make_sharded(rankscope, shards, database)[0]
    keep_duplicates(shards, f"{database}.ops_local")
    with Background(tmp_path / "log", rankscope.command, "ship", *SMALL_BATCHES, url, folder) as ship:
        wait_for(lambda: shards[0].count(f"{database}.ops"), "the first rows", pause=0.005)
        shards[victim].kill()
        try:
            wait_for(lambda: "trying again" in ship.log.read_text(), "a retry")
        finally:
            shards[victim].start()
            shards[victim].wait()
        ship.finish()
    assert_each_row_once(shards[0], database, rows)


def test_a_lost_answer_after_one_shard_stored_its_rows(rankscope, shards, tmp_path):
    simulate(tmp_path / "job", format="rsc", steps=5)
    make_sharded(rankscope, shards, "torn")
    keep_duplicates(shards, "torn.ops_local")
    torn = []

    def tear(parameters, reply):
        if ".ops " not in parameters.get("query", "") or torn:
            return reply
        torn.append(shards[1].count("torn.ops_local"))
        shards[1].sql("TRUNCATE TABLE torn.ops_local")
        return None

    with clickhouse.Site(forward_to(shards[0], tear)) as proxy:
        said = rankscope("ship", f"{proxy.url}/torn", tmp_path / "job").stderr
    assert f"loaded {torn[0]:,} " in said
    assert_same_rows(shards[0], "torn", "simulated", rankscope.records(tmp_path / "job"))


def test_following_a_job_whose_segments_rotate(rankscope, shards, urls, tmp_path):
    folder = tmp_path / "traces"
    job = {"RANKSCOPE_JOB": "rotating", "RANKSCOPE_MAX_BYTES": "32K"}
    demo = ["demo", "-o", folder, "--ranks", 4, "--fault", "never_enqueued", "--duration", "5s", "--hang-time", "3s"]
    with Background(tmp_path / "log", rankscope.command, "ship", "-f", "--interval", "100ms", urls[0], folder) as ship:
        wait_for(lambda: "waiting" in ship.log.read_text(), "ship to start")
        assert "another `rankscope ship`" in rankscope("ship", urls[0], folder, status=1).stderr
        builds.RELEASE(*demo, env=job)
        ship.stop()
    url = job_url(urls[1], "rotating")
    on_disk, shipped = rankscope.records(folder), rankscope.records(url)
    assert len(shipped) > len(on_disk) and all(record in shipped for record in on_disk[:: len(on_disk) // 50])
    series = "SELECT rank FROM both.ops WHERE job = 'rotating' GROUP BY rank, comm, op"
    assert shards[0].sql(f"{series} HAVING max(seq) + 1 != count()") == ""
    verdict = rankscope.why("--hang-after", "1s", url)
    assert (verdict["verdict"], verdict["culprits"]) == ("hung", [2])
    assert not rankscope.records(url, kind="gap")


def test_a_stopped_shipper_is_not_taken_for_a_dead_rank_without_a_word(rankscope, shards, urls, tmp_path):
    simulate(tmp_path / "job", format="rsc", job="lag", fault="dead_rank", culprit=3, steps=10)
    rankscope("ship", urls[0], tmp_path / "job")
    assert "shipping" not in str(rankscope.why(job_url(urls[0], "lag"))["coverage"])
    columns = [row["name"] for row in shards[0].rows("DESCRIBE both.ranks")]
    backdated = ", ".join("toUInt64(assumeNotNull(last_ns))" if name == "shipped_ns" else name for name in columns)
    shards[0].sql("CREATE DATABASE lag")
    for table in ("ops", "findings", "verdicts"):
        shards[0].sql(f"CREATE TABLE lag.{table} AS both.{table}")
    shards[0].sql("CREATE TABLE lag.ranks AS both.ranks_local")
    shards[0].sql(f"INSERT INTO lag.ranks SELECT {backdated} FROM both.ranks WHERE job = 'lag'")
    assert "the shipping of rank 3 stopped" in str(rankscope.why(f"{shards[0].url}/lag?job=lag")["coverage"])
    assert "job lag: the shipping of rank 3 stopped" in rankscope("fleet", f"{shards[0].url}/lag?job=lag").stderr


def test_rows_that_the_server_lost_weaken_the_verdict(rankscope, shards, tmp_path):
    simulate(tmp_path / "job", format="rsc", steps=30)
    url = job_url(make_sharded(rankscope, shards, "lossy")[0], "simulated")
    rankscope("ship", url, tmp_path / "job")
    assert rankscope.why(url)["verdict"] == "healthy"
    lost = shards[1].count("lossy.ops_local")
    shards[1].sql("TRUNCATE TABLE lossy.ops_local")
    verdict = rankscope.why(url)
    assert (verdict["verdict"], verdict["coverage"]["dropped"]) == ("inconclusive", lost)


def test_only_expired_days_are_dropped(rankscope, shards, tmp_path):
    server = shards[0]
    simulate(tmp_path / "job", format="rsc", steps=2, start_ns=10**18)
    rankscope("ship", f"{server.url}/aging", "--retention", "7d", tmp_path / "job")
    server.sql("INSERT INTO aging.ops (day, expires) SELECT today() - 9, today() - 2")
    server.sql("INSERT INTO aging.ops (day, expires) SELECT today() - 8, today() + 2")
    rankscope("ship", f"{server.url}/aging")
    days = server.sql("SELECT DISTINCT expires - today() AS days FROM aging.ops ORDER BY days").split()
    assert days == ["2", "7"]


def test_credentials_work_from_each_place_and_are_never_shown(rankscope, shards, tmp_path):
    plain = f"{shards[0].url}/private"
    (tmp_path / "secret").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    quoted = urllib.parse.quote(PASSWORD, safe="")
    for url, env in [
        (plain, {"CLICKHOUSE_USER": USER, "CLICKHOUSE_PASSWORD": PASSWORD}),
        (plain, {"CLICKHOUSE_USER": USER, "CLICKHOUSE_PASSWORD_FILE": tmp_path / "secret"}),
        (plain.replace("//", f"//{USER}:{quoted}@"), {}),
        (f"{plain}?user={USER}&password={quoted}", {}),
    ]:
        assert "s3cr" not in rankscope("ship", url, env=env).stderr
    for command in ("ship", "fleet", "why"):
        said = rankscope(command, plain.replace("//", f"//{USER}:hunter2@"), status=1).stderr
        assert "user or password is wrong" in said and "hunter2" not in said
    for url in ["http://u:hunter2/x@127.0.0.1:1", "ftp://u:hunter2@127.0.0.1:1", "http://127.0.0.1:1?pasword=hunter2"]:
        for command in ("ship", "why"):
            said = rankscope(command, url, status=None).stderr
            assert "URL" in said and "hunter2" not in said


def test_no_command_repeats_a_password(rankscope, urls, tmp_path):
    simulate(tmp_path / "job", format="rsc", job="private", fault="late_device", data=4, steps=30)
    rankscope("ship", urls[0], tmp_path / "job")
    url = job_url(urls[0].replace("//", f"//{USER}:{urllib.parse.quote(PASSWORD, safe='')}@"), "private")
    page = tmp_path / "page.html"
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    for status, *command in [
        (0, "report", "-o", page, url),
        (0, "diff", url, url),
        (0, "why", "--run", "list", url),
        (2, "fleet", url, url),
        (0, "metrics", url),
        (0, "top", "--once", url),
        (0, "watch", "--for", "10ms", url),
        (1, "why", url, tmp_path),
    ]:
        result = rankscope(*command, status=status, env={"TMPDIR": scratch})
        assert "s3cr" not in result.stdout + result.stderr, command
    assert "private" in page.read_text() and "s3cr" not in page.read_text()
    assert not list(scratch.iterdir())


def test_a_wrong_url_or_schema_gets_a_clear_error(rankscope, shards, urls):
    server = shards[0]
    server.sql("CREATE DATABASE theirs")
    server.sql("CREATE TABLE theirs.ops (day Date, what String) ENGINE = Memory")
    for expected, *command in [
        ("cannot reach ClickHouse", "ship", f"http://127.0.0.1:{free_ports(1)[0]}"),
        ("HTTP port", "ship", f"http://127.0.0.1:{server.tcp_port}"),
        ("lacks the column `expires Date`", "ship", f"{server.url}/theirs"),
        ("no cluster 'nosuch'", "ship", "--cluster", "nosuch", f"{server.url}/unmade"),
        ("there is no table ops", "fleet", f"{server.url}/unmade"),
        ("add ?job=ID", "why", urls[0]),
    ]:
        assert expected in rankscope(*command, status=1).stderr
    assert server.sql("SHOW TABLES FROM theirs") == "ops"
    for reply in [(200, b"<html>It works!</html>"), (200, b""), (404, b"")]:
        with clickhouse.Site(lambda *_, reply=reply: reply) as site:
            assert "HTTP port" in rankscope("ship", site.url, status=1).stderr


def test_https_checks_the_certificate(rankscope, shards, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    simulate(tmp_path / "job", format="rsc", steps=2)
    with clickhouse.Site(forward_to(shards[0]), tls) as site:
        assert "certificate" in rankscope("ship", f"{site.url}/tls", tmp_path / "job", status=1).stderr
        rankscope("ship", f"{site.url}/tls", tmp_path / "job", env={"SSL_CERT_FILE": certificate})
    assert_same_rows(shards[0], "tls", "simulated", rankscope.records(tmp_path / "job"))


def test_ranks_that_an_export_left_out_are_not_dead(rankscope, urls, tmp_path):
    simulate(tmp_path / "job", format="rsc", job="cut", tensor=2, data=2, steps=10, fault="never_enqueued", culprit=1)
    rankscope("export", "--format", "rsc", "--ranks", "0,2-3", "-o", tmp_path / "some", tmp_path / "job")
    rankscope("ship", urls[0], tmp_path / "some")
    assert rankscope.why(job_url(urls[0], "cut")) == rankscope.why("--ranks", "0,2-3", tmp_path / "job")


def test_two_slices_of_one_job_both_arrive(rankscope, shards, tmp_path):
    simulate(tmp_path / "job", format="rsc", job="sliced", tensor=2, data=2, steps=20)
    slices = {tmp_path / "early": ("--until", "+300ms"), tmp_path / "late": ("--since", "-300ms")}
    for folder, window in slices.items():
        rankscope("export", "--format", "rsc", *window, "-o", folder, tmp_path / "job")
        rankscope("ship", f"{shards[0].url}/slices", folder)
    rows = sum(rank["ops"] for folder in slices for rank in rankscope.stats(folder)["ranks"])
    assert_each_row_once(shards[0], "slices", rows)


def test_ship_does_not_choose_between_two_servers(rankscope):
    with clickhouse.Site(lambda *_: (400, b"")) as site:
        said = rankscope("ship", "--to", f"{site.url}/new", f"{site.url}/old?job=7", status=2).stderr
    assert "only one server" in said


def test_retrying_for_no_time_is_not_retrying(rankscope, tmp_path):
    with clickhouse.Site(lambda *_: (503, b"")) as site:
        said = rankscope("ship", "--follow", "--retry-for", "0", site.url, tmp_path, status=1, timeout=10).stderr
    assert "503" in said and "trying again" not in said


def test_ship_says_which_trace_it_cannot_read(rankscope, urls, tmp_path):
    simulate(tmp_path, format="rsc", job="unreadable", data=2, steps=4)
    (tmp_path / "newer.rsc").write_bytes(rsc.block(rsc.GAP, b"", version=99))
    assert "newer.rsc: this is trace format 99" in rankscope("ship", urls[0], tmp_path).stderr
