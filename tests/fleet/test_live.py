"""watch, top and metrics on a URL, while four hosts ship a running job to a real server."""

import json
import re
import time

import pytest
from support import builds, clickhouse
from support.hosts import HOSTS, Hosts
from support.records import write
from support.servers import Background, free_ports, wait_for
from support.simulator import simulate

TIMER = ("--hang-after", "2s")
FOR_EVER = ("--keep", "100000h")
SMALL = dict(format="rsc", tensor=2, data=2, layers=2, steps=12)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with clickhouse.one_server(tmp_path_factory.mktemp("clickhouse")) as started:
        yield started


def opened(watch):
    lines = [json.loads(line) for line in re.findall(r"^(\{.*)\n", watch.log.read_text(), re.M)]
    return [(line["kind"], line["culprits"]) for line in lines if line["event"] == "open"]


def counters(page):
    return re.findall(r"^rankscope_operations_total.*", page, re.M)


def seconds_shipped(server, database):
    """By host."""
    query = f"SELECT host, (max(last_ns) - min(first_ns)) / 1e9 AS seconds FROM {database}.ranks GROUP BY host"
    return {row["host"]: row["seconds"] or 0 for row in server.rows(query)}


def test_a_hang_that_begins_while_the_server_is_down_is_named_when_it_returns(rankscope, server, tmp_path):
    """The hosts come back one by one, and those that are last must not pass for dead meanwhile."""
    url = f"{server.url}/restarted"
    job = {"fault": "never_enqueued", "culprit": 21, "steps": 24, "onset": 20, "hang-time": "300s"}
    with (
        Background(tmp_path / "watch.log", rankscope.command, "watch", *TIMER, "--min-loss", 90, url) as watch,
        Hosts(tmp_path, [rankscope.command, "ship", url], **job) as hosts,
    ):
        hosts.run()
        wait_for(lambda: len(seconds_shipped(server, "restarted")) == len(HOSTS), "every host", pause=0.2)
        server.kill()
        try:
            wait_for(lambda: rankscope.why(*TIMER, hosts.trace)["verdict"] == "hung", "the hang", pause=1)
            wait_for(lambda: "cannot reach ClickHouse" in watch.log.read_text(), "a warning")
        finally:
            server.start()
            server.wait()
        wait_for(lambda: opened(watch), "a finding")
        watch.stop()
        assert opened(watch) == [("never_enqueued", [21])]
        assert rankscope.records(f"{url}?job=live") == rankscope.records(hosts.trace)


def test_a_follower_says_when_its_trouble_changes(rankscope, server, tmp_path):
    with Background(tmp_path / "watch.log", rankscope.command, "watch", f"{server.url}/never_made") as watch:
        wait_for(lambda: "there is no table" in watch.log.read_text(), "the first warning")
        server.kill()
        try:
            wait_for(lambda: "cannot reach ClickHouse" in watch.log.read_text(), "the second warning")
        finally:
            server.start()
            server.wait()
        assert watch.log.read_text().count("cannot reach ClickHouse") == 1


def test_a_hang_soon_after_the_start_names_only_its_culprit(rankscope, server, tmp_path):
    url = f"{server.url}/young"
    rankscope("ship", url)
    job = {"fault": "never_enqueued", "culprit": 13, "steps": 16, "onset": 14, "hang-time": "300s"}
    with (
        Background(tmp_path / "watch.log", rankscope.command, "watch", *TIMER, "--min-loss", 90, url) as watch,
        Hosts(tmp_path, [rankscope.command, "ship", url], **job) as hosts,
    ):
        hosts.run()
        assert wait_for(lambda: opened(watch), "a finding") == [("never_enqueued", [13])]


def test_a_late_rank_is_named_and_a_stopped_ship_is_no_dead_host(rankscope, server, tmp_path):
    url = f"{server.url}/stopped?job=live"
    job = {"fault": "late_device", "culprit": 13, "cost": 30, "steps": 1000, "onset": 0}
    with (
        Background(tmp_path / "watch.log", rankscope.command, "watch", *TIMER, url) as watch,
        Hosts(tmp_path, [rankscope.command, "ship", url], **job) as hosts,
    ):
        hosts.run()
        assert wait_for(lambda: opened(watch), "a finding") == [("late_rank", [13])]
        assert re.findall(r"^\* +(\d+)", rankscope("top", "--once", url).stdout, re.M) == ["13"]

        def lead():
            seconds = seconds_shipped(server, "stopped")
            return seconds[HOSTS[0]] - seconds[HOSTS[3]]

        hosts.ships[HOSTS[3]].kill()
        wait_for(lambda: lead() > 19, "watch to have stopped waiting for the host", pause=0.5)
        assert rankscope.why(*TIMER, url)["verdict"] in ("slow", "inconclusive")
        assert re.search(r'verdict="(slow|inconclusive)"', rankscope("metrics", *TIMER, url).stdout)
        hosts.start_ship(HOSTS[3])
        wait_for(lambda: lead() < 3, "the host to catch up", pause=0.5)
        watch.stop()
        assert {(kind, *ranks) for kind, ranks in opened(watch)} == {("late_rank", 13)}
        assert rankscope.why(url)["culprits"] == [13]


def test_a_late_rank_is_priced_although_its_host_has_shipped_the_least(rankscope, server, tmp_path):
    job = dict(format="rsc", tensor=2, data=8, layers=2, layer_time="20ms", steps=300, clock_spread=0)
    truth = simulate(tmp_path / "job", fault="late_device", culprit=13, cost=25, onset=0, **job)
    rankscope("export", "--format", "rsc", "--until", "-2s", "-o", tmp_path / "earlier", tmp_path / "job")
    url = f"{server.url}/uneven?job=simulated"
    rankscope("ship", url, "--host", "gpu-000", tmp_path / "job")
    rankscope("ship", url, "--host", "gpu-001", tmp_path / "earlier")
    verdict = rankscope.why(url)
    assert (verdict["culprits"], verdict["slowdown"]) == ([13], pytest.approx(truth["slowdown"], rel=0.05))


def test_a_host_that_falls_silent_while_its_peers_wait_is_dead(rankscope, server, tmp_path):
    truth = simulate(tmp_path / "job", format="rsc", fault="dead_host", data=12, tensor=2, layers=2, steps=8)
    rankscope("ship", f"{server.url}/lost", tmp_path / "job")
    with Background(tmp_path / "watch.log", rankscope.command, "watch", f"{server.url}/lost") as watch:
        assert wait_for(lambda: opened(watch), "a finding") == [("dead_rank", truth["culprits"])]


def test_without_a_job_in_the_url_every_job_is_followed(rankscope, server, tmp_path):
    url = f"{server.url}/several"
    simulate(tmp_path / "a", job="first", fault="never_enqueued", culprit=2, **SMALL)
    simulate(tmp_path / "b", job="second", fault="wrong_size", culprit=3, seed=2, **SMALL)
    rankscope("ship", url, tmp_path)
    verdicts = re.compile(r'^rankscope_verdict\{job_id="(\w+)",verdict="(\w+)"', re.M)
    assert dict(verdicts.findall(rankscope("metrics", *FOR_EVER, url).stdout)) == {
        "first": "hung",
        "second": "mismatch",
    }
    assert verdicts.findall(rankscope("metrics", *FOR_EVER, f"{url}?job=first").stdout) == [("first", "hung")]


def test_operations_that_could_not_be_fetched_are_an_error_or_come_later(rankscope, server, tmp_path):
    simulate(tmp_path / "job", fault="late_device", culprit=1, cost=30, **SMALL | dict(steps=40))
    rankscope("ship", f"{server.url}/busy", tmp_path / "job")
    forward, refused = clickhouse.forward_to(server), []

    def refuse_twice(parameters, body):
        if b"enqueue_ns" in body and len(refused) < 2:
            refused.append(body)
            return 503, b""
        return forward(parameters, body)

    with clickhouse.Site(refuse_twice) as site:
        url = f"{site.url}/busy?job=simulated"
        assert "503" in rankscope("export", url, status=1).stderr
        result = rankscope("watch", "--until-end", url, status=10)
    assert "503" in result.stderr and json.loads(result.stdout.splitlines()[0])["culprits"] == [1]


def test_a_host_whose_ship_has_stopped_is_unseen_and_not_healthy(rankscope, server, tmp_path):
    simulate(tmp_path / "job", format="rsc", tensor=2, data=8, layers=2, layer_time="300ms", steps=300, clock_spread=0)
    rankscope("export", "--format", "rsc", "--until", "-45s", "-o", tmp_path / "earlier", tmp_path / "job")
    url = f"{server.url}/unseen?job=simulated"
    rankscope("ship", url, "--host", "gpu-000", tmp_path / "job")
    rankscope("ship", url, "--host", "gpu-001", tmp_path / "earlier")
    assert rankscope.why(url)["summary"] == "No verdict, because the record of ranks 8-15 stops while the job goes on."
    assert 'verdict="inconclusive"' in rankscope("metrics", *FOR_EVER, url).stdout


def test_a_proxy_s_page_is_an_outage_each_time_and_nothing_is_read_twice(rankscope, server, tmp_path):
    simulate(tmp_path / "job", **SMALL | dict(steps=40))
    rankscope("export", "--format", "rsc", "--until", "-1ms", "-o", tmp_path / "running", tmp_path / "job")
    rankscope("ship", f"{server.url}/proxied", tmp_path / "running")
    forward, is_down, answered = clickhouse.forward_to(server), False, []

    def answer(parameters, body):
        answered.append(time.monotonic())
        return (200, b"<html>Back soon</html>") if is_down else forward(parameters, body)

    page = tmp_path / "page.prom"
    options = ("--follow", "-o", page, "--interval", "50ms", "--window", "1s", *FOR_EVER)
    with (
        clickhouse.Site(answer) as site,
        Background(tmp_path / "log", rankscope.command, "metrics", *options, f"{site.url}/proxied") as metrics,
    ):

        def says(verdict):
            return page.exists() and f'verdict="{verdict}"' in page.read_text()

        for outage in (1, 2):
            wait_for(lambda: says("healthy"), "a verdict")
            start = time.monotonic()
            wait_for(lambda start=start: sum(at > start + 1 for at in answered) > 1, "a whole window without a warning")
            is_down = True
            wait_for(lambda: says("inconclusive"), "the verdict to be withheld")
            wait_for(lambda n=outage: metrics.log.read_text().count("not what ClickHouse gives") == n, "a warning")
            is_down = False
        wait_for(lambda: says("healthy"), "the verdict to return")
    assert counters(page.read_text()) == counters(rankscope("metrics", *FOR_EVER, tmp_path / "running").stdout) != []


def test_one_look_fails_where_a_follower_waits(rankscope, server):
    for url, said in ((f"http://127.0.0.1:{free_ports(1)[0]}", "cannot reach"), (f"{server.url}/unmade", "no table")):
        assert said in rankscope("metrics", url, status=1).stderr
        assert said in rankscope("top", "--once", url, status=1).stderr
        assert said in rankscope("top", url, status=1).stderr
        assert said in rankscope("watch", "--for", "10ms", url).stderr
    assert "password is wrong" in rankscope("watch", server.url.replace("//", "//loader:wrong@"), status=1).stderr
    assert "--window" in rankscope("watch", f"{server.url}?job=7&since=-5m", status=2).stderr


def test_a_look_lists_only_what_was_shipped_lately_and_an_old_last_word_stands(rankscope, server, tmp_path):
    launches, url = 40, f"{server.url}/aged"
    for attempt in range(launches):
        rank = {"type": "rank", "rank": 0, "job": "simulated", "attempt": attempt, "pid": attempt}
        write(tmp_path / f"launch{attempt}", [rank, {"type": "exit", "rank": 0, "ns": (attempt + 1) * 10**12}])
    rankscope("ship", url, tmp_path)
    simulate(tmp_path / "job", format="rsc", fault="dead_host", data=8, tensor=2, layers=2, steps=8, culprit=9)
    rankscope("ship", url, "--host", "gpu-001", tmp_path / "job")
    (tmp_path / "step").write_bytes(bytes(2 * 3600))
    later = {"LD_PRELOAD": builds.RELEASE.driver("wall_clock.so"), "WALL_CLOCK_STEP": tmp_path / "step"}
    builds.RELEASE("ship", url, "--host", "gpu-000", tmp_path / "job", env=later)
    forward, listed = clickhouse.forward_to(server), []

    def count_listed(parameters, body):
        status, reply = forward(parameters, body)
        if b"GROUP BY job, source" in body:
            listed.append(reply.count(b"simulated"))
        return status, reply

    page = tmp_path / "page.prom"
    command = (builds.RELEASE.command, "metrics", "--follow", "-o", page, "--interval", "20ms", *FOR_EVER)
    with (
        clickhouse.Site(count_listed) as site,
        Background(tmp_path / "log", *command, f"{site.url}/aged?job=simulated", env=later),
    ):
        wait_for(lambda: len(listed) > 4, "several looks")
    assert listed[:4] == [launches + 16, 8, 8, 8]
    assert re.findall(r"^rankscope_ranks_seen\S* (\d+)", page.read_text(), re.M) == ["16"]
    assert counters(page.read_text()) == counters(rankscope("metrics", *FOR_EVER, tmp_path / "job").stdout) != []
