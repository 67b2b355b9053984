"""Small inputs that claim much: each is refused, or answered, within 1 GiB of address space and seconds of CPU."""

import bz2
import gzip
import json
import lzma
import pickle
import random
import resource
import subprocess
import tarfile

import pytest
from hang.test_flight_recorder import Dumps, bomb, cycle
from inputs.test_as_sent import Pipe, tarred, zipped
from inputs.test_other_plugins import collective, comma, inspector
from support import builds, rsc
from support.kineto import Trace
from support.records import as_lines, op

MIB = 2**20
MOST_RANKS = 2**20
CPU_LIMIT_S = 20
BOMB_MIB = 2048


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_S,) * 2)


@pytest.fixture
def confined(tmp_path):
    """Runs a command on the content. The sanitizers need far more address space, so this is the optimised build."""

    def run(content, *command, status=None):
        path = tmp_path / "input_0"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = builds.RELEASE(
            *command or ["why", "--json"], path, status=status, preexec_fn=confine, errors="replace"
        )
        assert "out of memory" not in result.stderr
        return result.stdout + result.stderr

    return run


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def tar_head(name, size):
    member = tarfile.TarInfo(f"rankscope-bundle/{name}")
    member.size = size
    return member.tobuf(tarfile.USTAR_FORMAT)


def tar_member(name, content):
    return tar_head(name, len(content)) + content + bytes(-len(content) % tarfile.BLOCKSIZE)


MANIFEST = tar_member("manifest.json", b'{"bundle":1,"holds":"little"}')


def bundle(*contents):
    return MANIFEST + b"".join(tar_member("records/a", content) for content in contents) + bytes(1024)


def opened(record, key):
    """The record, left open inside a list."""
    return json.dumps(record)[:-1].encode() + f',"{key}":['.encode()


def kernel_event():
    return json.dumps(Trace().kernel("ncclDevKernel_AllReduce", 1, 1)).encode() + b",\n"


EVENTS = b'{"traceEvents":['
# How each begins, and what it then repeats.
BOMBS = {
    "zeros": (b"", b"\0"),
    "ndjson spaces": (as_lines([op(0, 0)]).encode(), b" "),
    "ndjson records": (b"", b'{"type":"op","rank":0,"op":"a"}\n'),
    "ndjson steps": (opened(op(0, 0), "steps"), b"{},"),
    "ndjson roster": (opened({"type": "roster", "comm": "a"}, "ranks"), b"1,"),
    "ndjson rubbish": (as_lines([op(0, 0)]).encode(), b"{\n"),
    "ndjson keys": (as_lines([op(0, 0)]).encode() + b"{", b'"":0,'),
    "kineto": (EVENTS, kernel_event()),
    "kineto quotes": (EVENTS + b"x", b'"'),
    "kineto line breaks": (EVENTS + b"x", b"\n"),
    "inspector": (b"", as_lines([inspector(0, collective())]).encode()),
    "comma steps": (as_lines([comma("all_reduce")]).encode() + opened(comma("all_reduce"), "kernel_steps"), b"{},"),
    "flight json": (b'{"version":"2.10","pg_config":{},"entries":[', b"{},"),
    "flight pickle": (b"\x80\x02}(X\x07\0\0\0entries](", b"N"),
    "rsc": (rsc.identity(0, 1), rsc.blank_ops(4096)),
    "bundle of one member": (MANIFEST + tar_head("records/a", 2**32), b"\0"),
    "bundle of traces": (MANIFEST, tar_member("records/a", rsc.identity(0, 1) + rsc.blank_ops(4096) * 16)),
}


@pytest.mark.parametrize(
    ("name", "pack"), [(name, zstd) for name in BOMBS] + [(name, gzip.compress) for name in ("ndjson steps", "rsc")]
)
def test_a_bomb_is_refused(confined, name, pack):
    beginning, unit = BOMBS[name]
    said = confined(pack(beginning) + pack(unit * (4 * MIB // len(unit))) * (BOMB_MIB // 4), status=1)
    assert "input_0: " in said and ("limit" in said or "unknown format" in said)


@pytest.mark.parametrize("pack", [zstd, gzip.compress])
def test_bytes_that_are_only_read_ahead_buy_no_content(confined, pack):
    bomb = pack(as_lines([op(0, 0)]).encode() + b" " * 40 * MIB) + pack(random.Random(0).randbytes(MIB))
    assert "it unpacks to over" in confined(bomb, status=1)


def packed_over(content, times):
    for _ in range(times):
        content = zipped({"a": content})
    return content


RECORD = as_lines([op(0, 0)]).encode()
SPACES = b" " * 4 * MIB
# Most of these stand for gigabytes.
ARCHIVE_BOMBS = {
    "xz": lambda: lzma.compress(RECORD, preset=0) + lzma.compress(SPACES, preset=0) * 512,
    "bzip2": lambda: bz2.compress(RECORD) + bz2.compress(SPACES) * 512,
    "gzip in gzip": lambda: gzip.compress(gzip.compress(RECORD) + gzip.compress(SPACES, 1) * 512),
    "empty streams": lambda: bz2.compress(bz2.compress(b"") * 50_000) * 200,
    "zip of a file that is skipped": lambda: zipped({"a": RECORD, "b": bytes(32 * MIB)}, buffer=Pipe),
    "zip of many small bombs": lambda: zipped({f"{i}": zstd(RECORD + SPACES) for i in range(8)}),
    "zip of zips": lambda: zipped(dict.fromkeys("abcdefgh", zipped(dict.fromkeys("abcdefgh", zstd(SPACES) * 3)))),
    "zip in zip, nine deep": lambda: packed_over(RECORD, 9),
    "tar of zeros": lambda: zstd(tar_head("a", 2**32)) + zstd(bytes(4 * MIB)) * 1024,
    "tar of empty files": lambda: zstd(tar_head("a", 0) * 1000) * 2000,
    "bomb beside a large file": lambda: tarred({"a": random.Random(0).randbytes(MIB), "b": zstd(SPACES) * 50}),
    "tar of traces": lambda: zstd(tar_member("a", rsc.identity(0, 1) + rsc.blank_ops(4096) * 16)) * 200,
}


@pytest.mark.parametrize("name", ARCHIVE_BOMBS)
def test_an_archive_bomb_is_refused(confined, name):
    said = confined(ARCHIVE_BOMBS[name](), status=1)
    assert "input_0: " in said and "which is the limit" in said


TINY_RECORDS = {
    "invalid lines": (as_lines([op(0, 0)]).encode(), b"{\n"),
    "empty records": (as_lines([op(0, 0)]).encode(), b"{}"),
    "inspector": (as_lines([inspector(0, collective())]).encode(), b"{}"),
    "comma": (as_lines([comma("all_reduce")]).encode(), b"{\n"),
    "invalid events": (EVENTS, b'\n{"'),
    "empty events": (EVENTS, b"{},"),
}


@pytest.mark.parametrize("name", TINY_RECORDS)
def test_a_flood_of_tiny_records_is_refused_within_the_limit_on_content(confined, name):
    beginning, unit = TINY_RECORDS[name]
    said = confined(gzip.compress(beginning + unit * (8 * MIB // len(unit)), 1), status=1)
    assert "records for each of its bytes" in said


def test_line_breaks_after_damage_are_passed_in_one_go(confined):
    text = EVENTS + b"x" + b"\n" * 16 * MIB + kernel_event() + b"{}]}"
    assert json.loads(confined(text, "stats", "--json").splitlines()[0])["ranks"][0]["ops"] == 1


def test_the_members_of_a_bundle_are_not_unpacked_again(confined):
    member = zstd(as_lines([op(0, 0)]).encode()) + zstd(b" " * MIB) * 100
    assert "input_0" in confined(gzip.compress(bundle(*[member] * 5000)), status=1)


DEEP = "[" * 1_000_000
NESTED = {
    "arrays": DEEP,
    "objects": '{"a":' * 1_000_000,
    "ndjson": opened(op(0, 0), "steps").decode() + DEEP,
    "kineto": '{"traceEvents":[{"ph":"X","args":' + DEEP,
    "inspector": opened(inspector(0, collective()), "more").decode() + DEEP,
    "comma": opened(comma("all_reduce"), "proxyops").decode() + DEEP,
    "flight json": '{"version":"2.10","pg_config":{},"entries":' + DEEP,
    "pickle tuples": b"\x80\x02]" + b"\x85" * 1_000_000 + b".",
    "pickle marks": b"\x80\x02}" + b"(" * 1_000_000,
    "pickle lists": b"\x80\x02" + b"]" * 1_000_000 + b"a" * 999_999 + b".",
    "pickle cycle": cycle(),
    "pickle memo": bomb(),
    "bundle": tar_member("manifest.json", DEEP.encode()),
}


@pytest.mark.parametrize("name", NESTED)
def test_deep_or_endless_nesting_is_refused(confined, name):
    """A dump is read up to its damage."""
    assert "input_0" in confined(NESTED[name], status=3 if name == "flight json" else 1)


def kineto_job(size, comms):
    trace = Trace(world=size)
    for comm in range(comms):
        trace.collective("allreduce", 100 * comm + 50, 10, Process_Group_Name=str(comm), Group_size=size, Seq=1)
    return trace.text()


def flight_job(size, comms):
    dump = Dumps(1, **{f"g{comm + 1}": [0] for comm in range(comms)}).train(1).call([0]).dump(0)
    for group in dump["pg_config"].values():
        group["ranks"] = f"[0, {size - 1}]"
    return dump


def rsc_job(size, comms):
    joined = b"".join(rsc.membership(comm, f"c{comm}", 0, size) for comm in range(comms))
    return rsc.identity(0, size) + joined + rsc.blank_ops(2)


def ndjson_job(size, comms):
    stuck = [op(0, seq, size, comm=f"c{comm}", end_ns=None) for comm in range(comms) for seq in range(3)]
    return as_lines([*stuck, {"type": "alive", "rank": 0, "ns": 2 * 10**18}])


# One rank's record of a job with so many ranks, in so many communicators.
JOBS = {
    "ndjson": ndjson_job,
    "kineto": kineto_job,
    "inspector": lambda size, comms: as_lines(inspector(0, collective(), hex(i + 1), size) for i in range(comms)),
    "comma": lambda size, comms: as_lines(comma("all_reduce", size - 1, comm_hash=hex(i + 1)) for i in range(comms)),
    "flight json": lambda size, comms: json.dumps(flight_job(size, comms)),
    "flight pickle": lambda size, comms: pickle.dumps(flight_job(size, comms), 2),
    "rsc": rsc_job,
    "bundle": lambda size, comms: bundle(rsc_job(size, comms)),
}


@pytest.mark.parametrize("size", [2**31 - 1, 2**32 + 2])
@pytest.mark.parametrize("name", JOBS)
def test_a_rank_count_past_the_limit_is_not_believed(confined, name, size):
    said = confined(JOBS[name](size, 1))
    assert "input_0" in said
    assert said.startswith("rankscope: ") or json.loads(said)["coverage"]["ranks_expected"] == 1


@pytest.mark.parametrize("name", JOBS)
def test_many_communicators_of_the_largest_size_are_answered(confined, name):
    assert json.loads(confined(JOBS[name](MOST_RANKS, 200)))["coverage"]["ranks_seen"] == 1


ELIDED = f"[0, 1, ..., {MOST_RANKS - 1}]"


def groups_in_header(names):
    groups = [{"pg_name": name, "ranks": ELIDED} for name in names]
    return json.dumps({"distributedInfo": {"rank": 0, "pg_config": groups}, "traceEvents": []})


def groups_in_calls(names):
    trace = Trace()
    for at, name in enumerate(names):
        trace.collective("allreduce", 100 * at + 50, 10, Process_Group_Name=name, Process_Group_Ranks=ELIDED)
    return trace.text()


def groups_in_dump(names):
    return json.dumps({"pg_config": {name: {"ranks": ELIDED} for name in names}, "entries": []})


@pytest.mark.parametrize("make", [groups_in_header, groups_in_calls, groups_in_dump])
def test_many_short_lists_that_stand_for_every_rank_are_answered(confined, make):
    assert json.loads(confined(make([f"g{group}" for group in range(500)])))["coverage"]["ranks_seen"] == 1


@pytest.mark.parametrize("command", ["stats", "export", "export -f chrome", "report -o -", "bundle -o -"])
def test_other_commands_bear_them_too(confined, command):
    assert confined(ndjson_job(MOST_RANKS, 200), *command.split(), status=0)
