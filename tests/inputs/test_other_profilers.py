"""Nsight Systems' SQLite export and rocprofv3's JSON, and the formats that are only named."""

import contextlib
import gzip
import json
import sqlite3

import pytest
from support.gpu_profiles import ALL_REDUCE, GENERIC, SEND_RECV, Export, Results, nsight_job, rocprof_job
from support.records import EPOCH, MS, job, write


def places(stats):
    return [(rank["rank"], rank["host"], rank["device"], rank["ops"], rank["time_ns"]) for rank in stats["ranks"]]


def gpu_ms(rank):
    return [rank["gpu"][part] / MS for part in ("compute_ns", "exposed_comm_ns", "idle_ns", "hidden_comm_ns")]


def test_a_real_nsight_export(rankscope, shared):
    stats = rankscope.stats(shared / "data/cases/formats/nsight-2gpu")
    assert places(stats) == [(0, "modal", 0, 33, 17_172_652), (1, "modal", 1, 33, 8_229_100)]
    assert stats["matched"] == 33
    # The first was launched before the profile begins.
    kinds = [record["op"] for record in rankscope.records(shared / "data/cases/formats/nsight-2gpu")]
    assert (kinds.count("all_to_all"), kinds.count("sendrecv")) == (64, 2)


def test_real_results_of_rocprofv3(rankscope, shared):
    stats = rankscope.stats(shared / "data/cases/formats/rocprofv3")
    assert places(stats) == [(None, "smci350-zts-gtu-c6-25", 0, 1310, 4_158_756_678)]
    assert stats["ranks"][0]["gpu"]["compute_ns"] > 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_nsight_gives_the_gpus_time(rankscope, tmp_path, pack):
    export = Export()
    export.kernel(5, "gemm", 0, 10)
    export.kernel(5, ALL_REDUCE, 8, 14, launched=3, stream=9)
    export.work("MEMCPY", 5, 20, 21)
    export.work("MEMCPY", 5, 0, 50, device=1)
    export.kernel(6, "decode_jpeg", 0, 50)
    path = export.write(tmp_path / "odd ?name#%41", "PRAGMA journal_mode = WAL")
    path.write_bytes(pack(path.read_bytes()))
    [rank] = rankscope.stats(path)["ranks"]
    [record] = rankscope.records(path)
    assert gpu_ms(rank) == [11, 4, 6, 2] and list(tmp_path.iterdir()) == [path]
    assert (record["op"], record["enqueue_ns"], record["start_ns"]) == ("all_reduce", EPOCH + 3 * MS, EPOCH + 8 * MS)


def test_nsight_names_a_late_rank(rankscope, tmp_path):
    answer = rankscope.why(nsight_job(4, 40, late=2).write(tmp_path / "a"))
    assert (answer["verdict"], answer["culprits"]) == ("slow", [2])


def test_nsight_numbers_gpus_by_their_buses_whatever_each_process_sees(rankscope, tmp_path):
    export = Export()
    for gpu, bus in enumerate(["0000:CB:00.0", "0000:1a:00.0", "0000:9b:00.0"]):
        export.add("TARGET_INFO_GPU", gpu, "H100", bus, f"0123456{gpu}-89ab")
    for pid, gpu in (10, 0), (11, 2):
        export.add("TARGET_INFO_CUDA_DEVICE", gpu, 0, pid)
        export.kernel(pid, ALL_REDUCE, 0, 1)
    ranks = rankscope.records(export.write(tmp_path / "a"), kind="rank")
    assert [(r["rank"], r["pid"], r["device"], r["raw_device"], r["gpu_uuid"]) for r in ranks] == [
        (0, 11, 1, 0, "GPU-01234562-89ab"),
        (1, 10, 2, 0, "GPU-01234560-89ab"),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [("TARGET_INFO_SYSTEM_ENV", "DeviceEnvironment", "LOCAL_RANK=1;TOKEN=hush;RANK=5;WORLD_SIZE=8")],
        [
            ("META_DATA_CAPTURE", "PROCESS_0:ENVIRONMENT_VARIABLE", variable)
            for variable in ('TOKEN="hush"', 'OMPI_COMM_WORLD_RANK="5"', 'OMPI_COMM_WORLD_SIZE="8"')
        ],
    ],
)
def test_nsight_takes_a_lone_process_rank_from_its_environment_and_nothing_else(rankscope, tmp_path, rows):
    for ranks, expected in (1, [(5, 8)]), (2, [(0, None), (1, None)]):
        export = nsight_job(ranks)
        for row in rows:
            export.add(*row)
        records = rankscope.records(export.write(tmp_path / str(ranks)), kind=None)
        assert [(r["rank"], r.get("world_size")) for r in records if r["type"] == "rank"] == expected
        assert "hush" not in json.dumps(records)


def test_nsight_ranges_name_kernels_and_activities(rankscope, tmp_path):
    export = Export()
    export.range(5, "nccl:all_to_all, op_id = 7", 0, 5)
    for at, name in (1, "ncclSend"), (2, "ncclRecv"), (10, "ncclRecv"), (20, "ncclSend"), (21, "ncclRecv"):
        export.range(5, name, at, at + 1, domain=1)
    for at in 4, 14, 24:
        export.kernel(5, SEND_RECV, at + 1, at + 2, launched=at)
    export.kernel(5, SEND_RECV, 35, 36, launched=34, call="cudaGraphLaunch_v10000")
    export.range(5, "aten::mm, seq = 1, op_id = 8", 0, 1)
    export.range(5, "enumerate(DataLoader)#next, op_id = 9", 6, 8)
    export.range(5, "backward", 9, 30)
    records = rankscope.records(export.write(tmp_path / "a"), kind=None)
    assert [(r["op"], "graph" in r) for r in records if r["type"] == "op"] == [
        ("all_to_all", False),
        ("recv", False),
        ("sendrecv", False),
        ("sendrecv", True),
    ]
    assert [r["name"] for r in records if r["type"] == "activity"] == ["enumerate(DataLoader)#next", "backward"]


def test_nsight_does_without_columns_that_an_export_lacks(rankscope, tmp_path):
    changes = "RENAME demangledName TO shortName", "DROP globalPid", "DROP correlationId"
    path = nsight_job().write(tmp_path / "a", ";".join(f"ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL {c}" for c in changes))
    assert places(rankscope.stats(path)) == [(rank, "gpu-1", rank, 3, 6 * MS) for rank in range(2)]


def test_nsight_says_when_graphs_hide_their_kernels(rankscope, tmp_path):
    export = nsight_job()
    export.work("GRAPH_TRACE", 100, 50, 60)
    assert "--cuda-graph-trace=node" in rankscope("stats", export.write(tmp_path / "a")).stderr


def test_an_export_that_cannot_be_used_says_why(rankscope, tmp_path):
    assert "--trace=cuda" in rankscope("why", Export().write(tmp_path / "bare"), status=1).stderr
    whole = nsight_job(2, 50).write(tmp_path / "whole").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    assert "cut: the database is cut off" in rankscope("why", tmp_path / "cut", status=1).stderr


def test_a_view_that_never_ends_is_not_run(rankscope, tmp_path):
    columns = "1 start, 2 end, 0 deviceId, 7 streamId, i correlationId, 1 globalPid, 0 demangledName"
    endless = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {columns} FROM n"
    path = Export().write(tmp_path / "a", f"CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS {endless}")
    assert "has no kernel" in rankscope("why", path, status=1).stderr


def database_with(table):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {table} (id)")
        return database.serialize()


def test_another_programs_database_is_of_unknown_format(rankscope, tmp_path):
    (tmp_path / "a").write_bytes(database_with("experiments"))
    assert "unknown format" in rankscope("why", tmp_path, status=1).stderr


def test_without_sqlite_the_message_says_what_to_install(rankscope, tmp_path):
    (tmp_path / "libsqlite3.so.0").write_text("not a library")
    path = nsight_job().write(tmp_path / "a")
    assert "install libsqlite3" in rankscope("why", path, env={"LD_LIBRARY_PATH": tmp_path}, status=1).stderr


def test_rocprof_gives_true_devices_kinds_and_the_gpus_time(rankscope, tmp_path):
    results = Results()
    results.kernel("gemm", 0, 10, gpu=3)
    results.call("ncclAllGather", 1, 2)
    results.kernel(GENERIC, 8, 14, 3, results.call("ncclGroupEnd", 3, 4))
    results.add("memory_copy", 20, 21, src_agent_id={"handle": 105}, dst_agent_id={"handle": 100})
    (tmp_path / "a").write_text(results.text(indent=2, sort_keys=True))
    [rank] = rankscope.stats(tmp_path)["ranks"]
    [who] = rankscope.records(tmp_path, kind="rank")
    [record] = rankscope.records(tmp_path)
    assert gpu_ms(rank) == [11, 4, 6, 2]
    assert (who["device"], who["raw_device"], who["gpu_pci"], who["pid"]) == (3, 5, "0000:05:00.0", 900)
    assert (record["op"], record["start_ns"] - record["enqueue_ns"]) == ("all_gather", 5 * MS)


@pytest.mark.parametrize("hosts", [1, 2])
def test_rocprof_names_a_late_rank_however_long_its_host_has_been_up(rankscope, tmp_path, hosts):
    for results in rocprof_job(4, 40, late=2, hosts=hosts):
        (tmp_path / f"{results.pid}_results.json").write_text(results.text())
    answer = rankscope.why(tmp_path)
    assert (answer["verdict"], answer["culprits"], answer["coverage"]["ranks_seen"]) == ("slow", [2], 4)


def test_rocprof_results_that_are_cut_off_give_what_they_have(rankscope, tmp_path):
    text = rocprof_job(1, 3)[0].text()
    (tmp_path / "a").write_text(text[: text.rindex("dispatch_info")])
    result = rankscope("stats", "--json", tmp_path)
    assert json.loads(result.stdout)["ranks"][0]["ops"] == 2 and "cut off" in result.stdout
    (tmp_path / "a").write_text(Results().text())
    assert "--kernel-trace" in rankscope("stats", tmp_path, status=1).stderr


UNREAD = {
    "nsys export --type sqlite": b"NVIDIA Tegra Profiler Report 2026@4@1@191v0.\n\x0bLocal (CLI)",
    "--output-format json": database_with("rocpd_metadata"),
    "XPlane": b"\n\x9a\x01\x08\x01\x12\x0d/device:GPU:0\x1a\x00",
    "Chakra": b'{\n "schema": "1.1.1-chakra.0.0.4", "pid": 7, "start_ts": 1,\n "nodes": [',
    "Chakra execution": b"\x07\n\x050.0.4\x10\x08\x01",
    "unpack it first": b"7z\xbc\xaf\x27\x1c\0\4",
    "PyTorch checkpoint": b"PK\3\4" + bytes(26) + b"model/data.pkl",
}


@pytest.mark.parametrize("words", UNREAD)
def test_a_format_that_is_not_read_is_named(rankscope, tmp_path, words):
    (tmp_path / "theirs").write_bytes(UNREAD[words])
    said = rankscope("why", tmp_path, status=1).stderr
    assert "theirs: " in said and words in said
    write(tmp_path / "ours", job())
    assert words in rankscope("stats", tmp_path).stderr


@pytest.mark.parametrize(("format", "words"), [("csv", "own CSV"), ("chrome", "own timeline")])
def test_so_are_our_exports_that_cannot_be_read_back(rankscope, tmp_path, format, words):
    rankscope("export", "--format", format, "-o", tmp_path / "out", write(tmp_path / "a", job()))
    said = rankscope("why", tmp_path / "out", status=1).stderr
    assert words in said and "--format ndjson" in said
