"""metrics, its alerts and its dashboard, against promtool and a real Prometheus."""

import collections
import json
import os
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.parse

import pytest
from support import builds
from support.fleets import HOSTILE
from support.records import write
from support.servers import Background, fetch, free_ports, wait_for
from support.simulator import read_records, simulate

DEPLOY = builds.ROOT / "deploy"
FOREVER = ("--keep", "20000d")


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def samples(text, name):
    """Labels and value of each sample of one metric."""
    lines = re.findall(rf"^rankscope_{name}\{{(.*)\}} (\S+)$", text, re.MULTILINE)
    pairs = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')
    return [({k: json.loads(v) for k, v in pairs.findall(labels)}, float(value)) for labels, value in lines]


def by(label, text, name):
    sums = collections.Counter()
    for labels, value in samples(text, name):
        sums[labels[label]] += value
    return dict(sums)


def ago(seconds):
    return time.time_ns() - seconds * 10**9


def test_the_rules_pass_their_unit_tests():
    promtool("check", "rules", "--lint-fatal", DEPLOY / "prometheus" / "alerts.yml")
    promtool("test", "rules", DEPLOY / "prometheus" / "alerts_test.yml")


def test_the_numbers_are_those_of_the_records(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", fault="late_device", culprit=5, data=4, gaps=True, steps=40)
    text = rankscope("metrics", *FOREVER, tmp_path).stdout
    promtool("check", "metrics", text=text)
    ops = rankscope.records(tmp_path)
    assert by("rank", text, "operations_total") == collections.Counter(str(op["rank"]) for op in ops)
    assert by("op", text, "operation_bytes_total") == {"all_reduce": sum(op["bytes"] for op in ops)}
    seconds = sum(op["dur_ns"] for op in ops) / 1e9
    assert by("op", text, "operation_duration_seconds_sum") == {"all_reduce": pytest.approx(seconds)}
    for bound, count in by("le", text, "operation_duration_seconds_bucket").items():
        assert count == sum(op["dur_ns"] <= float(bound) * 1e9 for op in ops)
    dropped = {str(rank["rank"]): rank["dropped"] for rank in rankscope.stats(tmp_path)["ranks"]}
    assert by("rank", text, "dropped_operations_total") == dropped and any(dropped.values())
    caused = by("rank", text, "waiting_caused_ratio")
    assert max(caused, key=caused.get) == "5"
    assert [labels["rank"] for labels, value in samples(text, "culprit") if value] == ["5"]
    assert by("verdict", text, "verdict") == {"slow": 1}


def test_under_a_hundred_series_for_a_gpu_that_does_everything(rankscope, tmp_path):
    kinds = "all_reduce all_gather reduce_scatter broadcast reduce all_to_all gather scatter sendrecv send recv barrier"
    now = ago(0)
    who = {"type": "rank", "rank": 0, "host": HOSTILE, "job": HOSTILE, "device": 3, "gpu_uuid": "GPU-5e1f"}
    ops = [
        {"type": "op", "rank": 0, "comm": f"c{i % 7}", "op": kind, "seq": i, "bytes": 1 << i % 30}
        | {"start_ns": now + i, "end_ns": now + i + 2 ** (i % 33)}
        for i, kind in enumerate(5 * (kinds.split() + [f"custom{n}" for n in range(40)]))
    ]
    (tmp_path / "records").write_text("".join(json.dumps(record) + "\n" for record in [who, *ops]))
    text = rankscope("metrics", tmp_path).stdout
    promtool("check", "metrics", text=text)
    assert 90 < len(re.findall("^rankscope_", text, re.MULTILINE)) < 100
    shown = re.sub("[\t\x1b\n]", "?", HOSTILE)
    assert samples(text, "culprit")[0][0] == {
        "job_id": shown,
        "rank": "0",
        "Hostname": shown,
        "gpu": "3",
        "UUID": "GPU-5e1f",
    }


@pytest.mark.parametrize("host_label", ["Hostname", "hostname"])
def test_the_manuals_join_finds_the_culprits_gpu_however_dcgm_spells_the_host(rankscope, tmp_path, host_label):
    path = tmp_path / "records"
    simulate(path, fault="never_started", tensor=2, data=2, layers=2, steps=6, culprit=2)
    records = [r | {"gpu_uuid": f"GPU-{r['rank']}"} if r["type"] == "rank" else r for r in read_records(path)]
    text = rankscope("metrics", *FOREVER, write(path, records)).stdout
    ours = re.findall(r"^(rankscope_culprit\S*) (\d)$", text, re.M)
    theirs = [(f'DCGM_FI_DEV_GPU_TEMP{{UUID="GPU-{gpu}",{host_label}="gpu-000"}}', 60 + gpu) for gpu in range(4)]
    [join] = re.findall(r"^DCGM_.*", "".join(page.read_text() for page in builds.ROOT.glob("docs/**/*.md")), re.M)
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": str(value)} for series, value in ours + theirs],
        "promql_expr_test": [{"expr": join, "exp_samples": [{"labels": theirs[2][0], "value": 62}]}],
    }
    (tmp_path / "join.yml").write_text(json.dumps({"tests": [test]}))
    promtool("test", "rules", tmp_path / "join.yml")


def test_jobs_side_by_side_are_all_shown_until_they_finish(rankscope, tmp_path):
    for job, fault, age in [
        ("ended", "none", 300),
        ("just", "none", 10),
        ("killed", "never_started", 3600),
        ("stuck", "never_started", 200),
    ]:
        simulate(tmp_path / job, format="rsc", job=job, fault=fault, data=2, steps=24, start_ns=ago(age))
    text = rankscope("metrics", tmp_path).stdout
    verdicts = {labels["job_id"]: labels["verdict"] for labels, _ in samples(text, "verdict")}
    assert verdicts == {"just": "healthy", "stuck": "hung"}
    assert set(by("job_id", text, "operations_total")) == {"just", "stuck"}
    assert by("job_id", text, "heartbeat_age_seconds") == {"stuck": pytest.approx(4 * 80, abs=4 * 20)}
    oldest = {
        labels["job_id"]: value
        for labels, value in sorted(samples(text, "oldest_in_flight_seconds"), key=lambda s: s[1])
    }
    assert oldest == {"just": 0, "stuck": pytest.approx(120, abs=2)}
    assert "--keep" in rankscope("metrics", tmp_path / "ended").stderr


def test_a_node_does_not_call_other_nodes_ranks_dead(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", fault="never_enqueued", culprit=12, steps=10)
    for rank in range(8, 16):
        (tmp_path / f"rank{rank}.rsc").unlink()
    text = rankscope("metrics", *FOREVER, tmp_path).stdout
    assert by("verdict", text, "verdict") == {"hung": 1}
    assert not any(by("rank", text, "culprit").values())
    assert [samples(text, name)[0][1] for name in ("ranks_seen", "ranks_expected")] == [8, 16]


def test_a_textfile_is_replaced_and_not_rewritten(rankscope, tmp_path):
    simulate(tmp_path / "job", format="rsc", data=2, steps=3)
    output = tmp_path / "rankscope.prom"
    output.write_text("old")
    with output.open() as reader:
        rankscope("metrics", *FOREVER, "-o", output, tmp_path / "job")
        assert reader.read() == "old"
    first = output.read_text()
    rankscope("metrics", *FOREVER, "-o", output, tmp_path / "job")
    assert output.read_text() == first == rankscope("metrics", *FOREVER, tmp_path / "job").stdout
    assert sorted(os.listdir(tmp_path)) == ["job", "rankscope.prom", "rankscope.prom.state"]
    assert "counters" in rankscope("metrics", "--state", output, tmp_path / "job", status=1).stderr
    assert output.read_text() == first


def test_mistakes_get_clear_errors(rankscope, tmp_path):
    assert "cannot read" in rankscope("metrics", tmp_path / "absent", status=1).stderr
    assert "cannot write" in rankscope("metrics", "-o", tmp_path / "absent" / "file", tmp_path, status=1).stderr
    assert "HOST:PORT" in rankscope("metrics", "--serve", "70000", tmp_path, status=1).stderr
    assert "--output" in rankscope("metrics", "--follow", tmp_path, status=2).stderr


PROMETHEUS = """
global: {{scrape_interval: 500ms, scrape_timeout: 500ms, evaluation_interval: 500ms}}
rule_files: [{rules}]
scrape_configs:
  - job_name: rankscope
    static_configs: [{{targets: ["{target}"]}}]
"""


class Watched:
    """A Prometheus that scrapes `metrics --serve` on a folder."""

    def __init__(self, url, metrics_url, folder):
        self.url, self.metrics_url, self.folder = url, metrics_url, folder

    def ask(self, path, **parameters):
        return json.loads(fetch(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"))["data"]

    def query(self, expression):
        return self.ask("query", query=expression)["result"]


@pytest.fixture
def watched(rankscope, tmp_path):
    folder = tmp_path / "traces"
    serve = ["metrics", "--serve", 0, "--interval", "200ms", "--hang-after", "1s", folder]
    with Background(tmp_path / "metrics.log", rankscope.command, *serve) as exporter:
        found = wait_for(
            lambda: re.search(r"http://(127\.0\.0\.1:\d+)/metrics", exporter.log.read_text()), "its address"
        )
        config = tmp_path / "prometheus.yml"
        config.write_text(PROMETHEUS.format(rules=DEPLOY / "prometheus" / "alerts.yml", target=found[1]))
        address = f"127.0.0.1:{free_ports(1)[0]}"
        options = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/tsdb", f"--web.listen-address={address}"]
        with Background(tmp_path / "prometheus.log", shutil.which("prometheus"), *options):
            yield Watched(f"http://{address}", found[0], folder)
        exporter.stop()


def test_prometheus_watches_a_demo_rotate_its_segments_and_hang(rankscope, watched, tmp_path):
    demo = [
        "demo",
        "-o",
        watched.folder,
        "--ranks",
        4,
        "--fault",
        "never_enqueued",
        "--duration",
        "9s",
        "--hang-time",
        "60s",
    ]
    textfile, totals = tmp_path / "timer.prom", []

    def look_as_a_timer_would():
        rankscope("metrics", "-o", textfile, watched.folder, status=None)
        totals.append(sum(by("rank", textfile.read_text(), "operations_total").values()))
        return watched.query('ALERTS{alertstate="firing"}')

    def count_on_disk():
        return sum(op["state"] == "done" for op in rankscope.records(watched.folder))

    def count_served():
        return sum(by("rank", fetch(watched.metrics_url), "operations_total").values())

    # A quota that removed segments would race with the readers, so the test removes them once they are counted.
    with Background(tmp_path / "demo.log", builds.RELEASE.command, *demo, env={"RANKSCOPE_MAX_BYTES": "192K"}):
        firing = wait_for(look_as_a_timer_would, "an alert", pause=0.3)
        issued = count_on_disk()
        wait_for(lambda: count_served() == issued, "every operation to be counted")
        look_as_a_timer_would()
        for oldest in {path.name.split(".")[0]: path for path in sorted(watched.folder.glob("*.rsc"))[::-1]}.values():
            oldest.unlink()
        look_as_a_timer_would()
        served = fetch(watched.metrics_url)
        dashboard = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
        now = time.time()
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$job", "demo").replace("$__rate_interval", "4s")
                series = watched.ask("query_range", query=query, start=now - 15, end=now + 1, step=0.5)["result"]
                assert any(value != "NaN" for one in series for _, value in one["values"]), panel["title"]
    assert [(alert["metric"]["alertname"], alert["metric"]["job_id"]) for alert in firing] == [
        ("RankscopeJobHung", "demo")
    ]
    assert watched.ask("label/job_id/values", **{"match[]": "rankscope_verdict"}) == ["demo"]
    promtool("check", "metrics", text=served)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(watched.metrics_url + "/nothing")

    assert 0 < count_on_disk() < issued == count_served() == totals[-1]
    assert totals == sorted(totals)
    assert not watched.query("resets(rankscope_operations_total[1m]) > 0")
