"""The NDJSON that the plugin streams while the job runs."""

import json
import socket
import tempfile
from pathlib import Path

import pytest
from support.builds import RELEASE, TSAN
from support.load import account, finish_load, run_load, start_load, wait_for_recorded
from support.script import Script
from support.servers import wait_for


@pytest.fixture
def address():
    """Short enough for a socket, which pytest's own folders may not be."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "live"


def listen(address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(address))
    server.listen()
    server.settimeout(30)
    return server


def read_to_end(server, process=None, stop_at=None):
    """With `stop_at`, it tells the process to end once a line holds that."""
    lines = []
    with server, server.accept()[0] as connection, connection.makefile("rb") as stream:
        for line in stream:
            lines.append(line)
            if stop_at is not None and stop_at in line and process.stdin is not None:
                process.stdin.close()
                process.stdin = None
    assert all(line.endswith(b"\n") for line in lines)
    return [json.loads(line) for line in lines]


def of_type(records, kind):
    return [record for record in records if record["type"] == kind]


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_the_socket_gets_every_record_to_the_last(plugin_build, tmp_path, address, sanitizer):
    server = listen(address)
    build = TSAN if sanitizer == "tsan" else plugin_build
    process = start_load(build, tmp_path, env={"RANKSCOPE_SOCKET": address}, ops=3000, groups=1)
    records = read_to_end(server)
    assert finish_load(process)["log"] == []

    def in_order(ops):
        return sorted((op["op"], op["seq"], op["end_ns"], op.get("peers")) for op in ops)

    assert in_order(of_type(records, "op")) == in_order(RELEASE.records(tmp_path))
    assert (records[0]["type"], records[-1]["type"]) == ("rank", "exit")


def test_an_absent_listener_costs_nothing(plugin_build, tmp_path, address):
    assert run_load(plugin_build, tmp_path, env={"RANKSCOPE_SOCKET": address})["log"] == []
    assert account(tmp_path) == (1000, 0)


def test_a_late_listener_gets_what_waited(plugin_build, tmp_path, address):
    process = start_load(
        plugin_build, tmp_path, env={"RANKSCOPE_SOCKET": address}, ops=10**9, rate=50, until_input_ends=1
    )
    wait_for_recorded(tmp_path)
    records = read_to_end(listen(address), process, stop_at=b'"type":"op"')
    assert sorted(op["seq"] for op in of_type(records, "op")) == list(range(finish_load(process)["issued"]))


def test_a_listener_that_never_reads_never_blocks_the_job(tmp_path, address):
    with listen(address):
        report = run_load(RELEASE, tmp_path, env={"RANKSCOPE_SOCKET": address}, ops=200_000, rate=200_000)
    assert sum(account(tmp_path)) == 200_000 and report["final_kb"] - report["halfway_kb"] < 4096
    assert sum("live records" in line for line in report["log"]) == 1


def test_a_slow_listener_is_told_how_many_it_missed(tmp_path, address):
    server = listen(address)
    process = start_load(
        RELEASE, tmp_path, env={"RANKSCOPE_SOCKET": address}, ops=10**9, rate=50_000, until_input_ends=1
    )
    assert "live records" in process.stderr.readline()
    records = read_to_end(server, process, stop_at=b'"type":"gap"')
    missed = sum(gap["count"] for gap in of_type(records, "gap"))
    assert missed > 0 and len(of_type(records, "op")) + missed == finish_load(process)["issued"]


def test_a_new_listener_is_told_again_what_is_stuck(plugin_build, tmp_path, address):
    script = Script()
    script.init()
    script.begin_channel(script.coll(7))
    script.line("await")
    server = listen(address)
    process = script.spawn(plugin_build, tmp_path, env={"RANKSCOPE_SOCKET": address})
    for _ in range(2):
        with server.accept()[0] as connection, connection.makefile() as stream:
            connection.settimeout(30)
            seen = []
            while not of_type(seen, "op"):
                seen.append(json.loads(stream.readline()))
        assert of_type(seen, "rank") and (seen[-1]["seq"], seen[-1]["state"]) == (7, "started")
    server.close()
    assert process.communicate(timeout=30)[1] == "" and process.returncode == 0


def test_the_file_is_flushed_on_its_interval(plugin_build, tmp_path):
    env = {
        "RANKSCOPE_NDJSON_FILE": tmp_path / "%h.%p.ndjson",
        "RANKSCOPE_FLUSH_INTERVAL": "50ms",
        "RANKSCOPE_HOST": "a/b",
    }
    process = start_load(plugin_build, tmp_path / "trace", env=env, ops=10**9, rate=1000, until_input_ends=1)
    path = tmp_path / f"a_b.{process.pid}.ndjson"
    wait_for(lambda: '"type":"op"' in path.read_text(), "an operation in the file")
    assert finish_load(process)["issued"] == len(RELEASE.records(path))
