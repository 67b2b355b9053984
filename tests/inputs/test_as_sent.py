"""Files as they arrive on a ticket: packed, joined, or behind a launcher's prefixes."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import subprocess
import tarfile
import zipfile

import pytest
from hang.test_flight_recorder import Dumps
from support.gpu_profiles import nsight_job
from support.kineto import Trace
from support.records import as_lines, job, ops_by_rank, write
from support.simulator import simulate


def zstd(data, *options):
    return subprocess.run(["zstd", "-c", *options], input=data, capture_output=True, check=True).stdout


class Pipe(io.BytesIO):
    """A zip that is written to this has its members' sizes after them."""

    def seek(self, *_):
        raise OSError


def zipped(files, method=zipfile.ZIP_DEFLATED, buffer=io.BytesIO):
    out = buffer()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return out.getvalue()


def tarred(files, format=tarfile.GNU_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def files_of(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def each(files, pack, suffix):
    return {name + suffix: pack(content) for name, content in files.items()}


ARCHIVES = {
    "zip": zipped,
    "stored zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "streamed zip": lambda files: zipped(files, buffer=Pipe),
    "tar": lambda files: tarred(dict(reversed(files.items()))),
    "tar.gz": lambda files: gzip.compress(tarred({f"./{'long/' * 30}{n}": c for n, c in files.items()})),
    "tar.xz": lambda files: lzma.compress(tarred(files, tarfile.PAX_FORMAT), preset=0),
    "zip of bz2": lambda files: zipped(each(files, bz2.compress, ".bz2")),
    "a tar.zst of each in a zip": lambda files: zipped({f"{n}.tzst": zstd(tarred({n: c})) for n, c in files.items()}),
    "tars joined": lambda files: b"".join(tarred({name: content}) for name, content in files.items()),
}


@pytest.fixture(scope="module")
def late_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("late") / "job"
    simulate(folder, format="rsc", tensor=1, data=4, layers=2, steps=30, fault="late_enqueue", cost=40)
    return folder


@pytest.fixture(scope="module")
def late_verdict(rankscope, late_job):
    answer = rankscope.why(late_job)
    assert answer["verdict"] == "slow"
    return answer


@pytest.mark.parametrize("kind", ARCHIVES)
def test_traces_in_an_archive_read_as_from_a_folder(rankscope, late_job, late_verdict, tmp_path, kind):
    (tmp_path / "ticket").write_bytes(ARCHIVES[kind](files_of(late_job)))
    assert rankscope.why(tmp_path / "ticket") == late_verdict


def test_an_archive_comes_through_a_pipe_and_beside_its_own_content(rankscope, late_job, late_verdict, tmp_path):
    content = zipped(files_of(late_job))
    piped = rankscope("why", "--json", "-", input=content, text=False, status=10)
    assert json.loads(piped.stdout) == late_verdict
    (tmp_path / "ticket").write_bytes(content)
    both = rankscope.stats(late_job, tmp_path)
    assert both["ranks"] == rankscope.stats(late_job)["ranks"] and "4 files that another" in str(both["notes"])


@pytest.mark.parametrize("kind", ["zip", "zip of bz2"])
def test_dumps_keep_the_ranks_in_their_names(rankscope, tmp_path, kind):
    dumps = Dumps(4).train(2).call([0, 1, 3])
    files = {f"дампы/dump_{rank}": pickle.dumps(dumps.dump(rank), 2) for rank in range(4)}
    litter = {"__MACOSX/дампы/._dump_0": b"\0\5\x16\7", "дампы/": b"", "дампы/notes": b"\1\2"}
    (tmp_path / "ticket").write_bytes(ARCHIVES[kind](files | litter if kind == "zip" else files))
    answer = rankscope.why(tmp_path / "ticket")
    assert (answer["verdict"], answer["culprits"]) == ("hung", [2])
    assert kind != "zip" or f"1 file of unknown format: {tmp_path}/ticket/дампы/notes" in str(answer["coverage"])


def test_logs_in_an_archive_read_as_from_a_folder(rankscope, shared, tmp_path):
    folders = sorted((shared / "data" / "cases" / "logs").iterdir())[::4]
    for folder in folders:
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        (tmp_path / "ticket").write_bytes(zipped(files))
        packed = json.dumps(rankscope.why(tmp_path / "ticket")).replace(f"{tmp_path}/ticket", str(folder))
        assert json.loads(packed) == rankscope.why(folder)
    assert folders


def test_a_database_is_read_inside_an_archive(rankscope, tmp_path):
    (tmp_path / "ticket").write_bytes(zipped(files_of(nsight_job().write(tmp_path / "a").parent)))
    assert ops_by_rank(rankscope.stats(tmp_path / "ticket")) == {0: 3, 1: 3}


COMPRESSIONS = {
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": bz2.compress,
    "xz twice in a row": lambda data: lzma.compress(data[:99], preset=0) + lzma.compress(data[99:], preset=0),
    "bz2 twice in a row": lambda data: bz2.compress(data[:99]) + bz2.compress(data[99:]),
    "zstd --long=31": lambda data: zstd(data, "--long=31"),
    "gzip in bz2 in gzip": lambda data: gzip.compress(bz2.compress(gzip.compress(data))),
}


@pytest.mark.parametrize("kind", COMPRESSIONS)
def test_compression_is_undone(rankscope, tmp_path, kind):
    (tmp_path / "a").write_bytes(COMPRESSIONS[kind](as_lines(job()).encode()))
    stats = rankscope.stats(tmp_path / "a")
    assert ops_by_rank(stats) == {0: 3, 1: 3} and stats["notes"] == []


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_an_archive_that_is_cut_off_keeps_its_first_files_and_blames_no_missing_rank(rankscope, tmp_path, kind):
    simulate(tmp_path / "job", format="rsc", tensor=1, data=8, layers=2, steps=60)
    content = ARCHIVES[kind](files_of(tmp_path / "job"))
    (tmp_path / "cut").write_bytes(content[: len(content) * 5 // 9])
    answer = rankscope.why(tmp_path / "cut")
    assert (answer["verdict"], answer["culprits"]) == ("inconclusive", [])
    assert 0 < answer["coverage"]["ranks_seen"] < 8 and "kept the files before" in str(answer["coverage"]["notes"])


def test_a_damaged_member_costs_only_itself(rankscope, tmp_path):
    files = {f"r{rank}": as_lines(job()[rank::2]).encode() for rank in range(2)}
    (tmp_path / "a").write_bytes(zipped(files, zipfile.ZIP_STORED).replace(b"1000000", b"2000000", 1))
    stats = rankscope.stats(tmp_path / "a")
    assert ops_by_rank(stats)[1] == 3 and "a/r0" in str(stats["notes"]) and "CRC" in str(stats["notes"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped({}), "a: empty"),
        (zipped({"b": b"\1"}), "a/b: unknown format"),
        (bz2.compress(b""), "a: empty"),
        (lzma.compress(as_lines(job()).encode(), preset=0)[:60], "a: the xz stream is cut off"),
    ],
    ids=["empty zip", "stray", "empty bz2", "cut xz"],
)
def test_nothing_to_read_says_why(rankscope, tmp_path, content, words):
    (tmp_path / "a").write_bytes(content)
    assert words in rankscope("why", tmp_path / "a", status=1).stderr


def test_without_libarchive_bundles_open_and_the_message_says_what_to_install(rankscope, late_job, tmp_path):
    (tmp_path / "libarchive.so.13").write_text("not a library")
    broken = {"LD_LIBRARY_PATH": tmp_path}
    rankscope("bundle", "-o", tmp_path / "bundle", late_job, env=broken)
    rankscope("why", tmp_path / "bundle", env=broken, status=10)
    for content in zipped({"a": b"b"}), bz2.compress(b"a"):
        (tmp_path / "ticket").write_bytes(content)
        assert "install libarchive" in rankscope("why", tmp_path / "ticket", env=broken, status=1).stderr
    checks = json.loads(
        rankscope("doctor", "--json", "-o", tmp_path, "--library", rankscope.command, env=broken, status=None).stdout
    )["checks"]
    assert [check["status"] for check in checks if "install libarchive" in check["text"]] == ["note"]


def pytorch_trace(rank):
    trace = Trace(rank, groups={"0": [0, 1]})
    for seq in range(rank + 2):
        trace.collective("allreduce", 1000 * seq + 50, 100, Seq=seq)
    return trace.text().encode()


@pytest.mark.parametrize("pack", [lambda trace: zipped({"a": trace}), bz2.compress])
def test_annotate_says_what_it_cannot_write_again(rankscope, tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(pytorch_trace(0)))
    assert "unpack it first" in rankscope("annotate", "-o", tmp_path / "out", tmp_path / "a", status=1).stderr


@pytest.mark.parametrize("selection", [[], ["--since", "-300ms"]])
def test_joined_exports_keep_their_ranks(rankscope, late_job, tmp_path, selection):
    (tmp_path / "all.rsc").write_bytes(b"".join(files_of(late_job).values()))
    assert rankscope.records(*selection, tmp_path / "all.rsc") == rankscope.records(*selection, late_job)


def test_joined_segments_of_the_plugin_keep_their_ranks(rankscope, tmp_path):
    rankscope("demo", "-o", tmp_path / "job", "--ranks", 4, "--duration", "200ms", "--fault", "none", status=None)
    traces = sorted((tmp_path / "job").glob("*.rsc"))
    joined = b"".join(path.read_bytes() for path in traces)
    expected = rankscope.records(*traces, kind=None)
    for content in joined, gzip.compress(joined):
        (tmp_path / "all").write_bytes(content)
        assert len(traces) == 4 and rankscope.records(tmp_path / "all", kind=None) == expected


def test_joined_pytorch_traces_keep_their_ranks(rankscope, tmp_path):
    (tmp_path / "a").write_bytes(pytorch_trace(0) + b"\n" + pytorch_trace(1))
    assert ops_by_rank(rankscope.stats(tmp_path / "a")) == {0: 2, 1: 3}


@pytest.mark.parametrize("encode", [lambda dump: pickle.dumps(dump, 2), lambda dump: json.dumps(dump).encode()])
def test_joined_dumps_are_refused_since_they_have_lost_their_ranks(rankscope, tmp_path, encode):
    (tmp_path / "a").write_bytes(b"".join(encode(Dumps(2).train(2).dump(rank)) for rank in range(2)))
    assert "several dumps joined" in rankscope("why", tmp_path / "a", status=1).stderr


PREFIXES = {
    "srun": "{rank:2}: ",
    "mpirun": "[1,{rank}]<stdout>:",
    "mpiexec": "[{rank}] ",
    "kubectl": "[pod/train-{rank}/main] 2025-12-25T02:33:20.123456789Z ",
    "srun and torchrun": "0: [default{rank}]:",
    "pdsh": "gpu-0{rank}: ",
    "a terminal": "\r{rank}: ",
}


@pytest.mark.parametrize("launcher", PREFIXES)
def test_ndjson_behind_a_launchers_prefixes(rankscope, tmp_path, launcher):
    (tmp_path / "a").write_text("".join(PREFIXES[launcher].format(**r) + as_lines([r]) for r in job()))
    assert rankscope.stats(tmp_path / "a") == rankscope.stats(write(tmp_path / "b", job()))


def test_each_line_that_is_no_record_is_counted(rankscope, tmp_path):
    lines = [f"0: {line}" for line in as_lines(job()).splitlines()]
    lines[2:2] = ["0: step 1", "step 2", "", '0: {"type": "op", "ra', "1: step 3"]
    (tmp_path / "a").write_text("\n".join(lines))
    stats = rankscope.stats(tmp_path / "a")
    assert ops_by_rank(stats) == {0: 3, 1: 3} and "skipped 4 invalid records" in str(stats["notes"])


def test_utf16_survives_half_a_character_and_characters_across_its_pieces(rankscope, tmp_path):
    name = "\U0001f600" * 5000 + "x\ud800y" + "\U0001f600" * 5000
    text = as_lines(job(comm_name="NAME")).replace("NAME", name)
    (tmp_path / "a").write_bytes(text.encode("utf-16", "surrogatepass"))
    assert {r["comm_name"] for r in rankscope.records(tmp_path / "a")} == {name.replace("\ud800", "\ufffd")}
