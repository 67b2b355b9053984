"""Bundles: what they hold, and that every command reads them as it would the whole trace."""

import gzip
import io
import json
import subprocess
import tarfile

import pytest
from support.builds import DATA
from support.evidence import late, python
from support.kineto import save_all
from support.profiles import training
from support.simulator import simulate
from support.stuck_jobs import Job, outcome

FOLDER = "rankscope-bundle"


@pytest.fixture
def pack(rankscope, tmp_path):
    def bundle(*arguments, **options):
        rankscope("bundle", "-o", tmp_path / "incident.tar.gz", *arguments, **options)
        return tmp_path / "incident.tar.gz"

    return bundle


@pytest.fixture(scope="module")
def late_bundle(rankscope, late_job):
    path = late_job.parent / "late.tar.gz"
    rankscope("bundle", "--margin", "1s", "-o", path, late_job, env={"SECRET_TOKEN": "hunter2"})
    return path


def archive_of(path, members):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            head = tarfile.TarInfo(name)
            head.size = len(content)
            archive.addfile(head, io.BytesIO(content))
    return path


def test_it_holds_the_incident_and_no_more(rankscope, late_job, late_bundle):
    whole, part = rankscope.why(late_job), rankscope.why(late_bundle)
    assert outcome(part) == outcome(whole) == ("slow", "late_rank", [11])
    assert part["coverage"]["ops"] < whole["coverage"]["ops"] / 2
    assert any("this bundle holds" in note for note in part["coverage"]["notes"])
    starts = [record["start_ns"] for record in rankscope.records(late_bundle)]
    assert min(starts) < whole["findings"][0]["onset_ns"] < max(starts)


def test_a_rank_that_wrote_no_dump_stays_a_suspect(rankscope, pack):
    dumps = DATA / "cases" / "pytorch" / "no-new-group-a"
    whole, packed = rankscope.why(dumps), rankscope.why(pack(dumps))
    assert (packed["summary"], packed["suspects"]) == (whole["summary"], [2])


def test_a_dense_job_is_cut_by_its_operations(rankscope, pack, late_job):
    part = rankscope.why(pack("--max-ops", 8000, late_job))
    assert part["culprits"] == [11]
    assert 6000 < part["coverage"]["ops"] < 10000


def test_tar_opens_it(rankscope, late_job, late_bundle, tmp_path):
    assert subprocess.run(["tar", "xzf", late_bundle], cwd=tmp_path, capture_output=True, check=True).stderr == b""
    assert (tmp_path / FOLDER / "verdict.txt").read_text() == rankscope("why", late_job, status=10).stdout
    assert json.loads((tmp_path / FOLDER / "verdict.json").read_text()) == rankscope.why(late_job)
    assert rankscope.records(tmp_path) == rankscope.records(late_bundle)


def test_it_says_nothing_of_who_made_it(pack, late_job, late_bundle):
    content = gzip.decompress(late_bundle.read_bytes())
    assert b"hunter2" not in content and str(late_job).encode() not in content
    assert pack("--margin", "1s", late_job).read_bytes() == late_bundle.read_bytes()


def test_every_command_reads_it_also_from_a_pipe(rankscope, late_bundle):
    piped = {"input": late_bundle.read_bytes(), "text": False}
    assert json.loads(rankscope("why", "--json", "-", status=10, **piped).stdout) == rankscope.why(late_bundle)
    assert len(json.loads(rankscope("stats", "--json", "-", **piped).stdout)["ranks"]) == 16
    assert b'"culprits":[11]' in rankscope("report", "-o", "-", "-", **piped).stdout
    again = rankscope("bundle", "-o", "-", "-", **piped).stdout
    assert b"rank 11" in rankscope("why", "-", status=10, input=again, text=False).stdout
    rankscope("diff", late_bundle, late_bundle)


@pytest.mark.parametrize(
    "fault",
    ["none", "late_host", "slow_stage", "uneven_data", "slow_comm", "slow_link"]
    + ["never_started", "stalled_transfer", "deadlock", "wrong_op", "dead_rank"],
)
def test_a_margin_too_small_grows_until_the_verdict_holds(rankscope, pack, tmp_path, fault):
    options = {"pipeline": 2, "microbatches": 4, "layers": 2, "steps": 24, "links": fault == "slow_link"}
    simulate(tmp_path / "job", format="rsc", fault=fault, **options)
    packed = pack("--margin", "20ms", "--window-ops", 12000, tmp_path / "job")
    assert outcome(rankscope.why(packed)) == outcome(rankscope.why("--window-ops", 12000, tmp_path / "job"))


@pytest.mark.parametrize(
    "name",
    ["hang-nccl-gpu-error-a", "hang-gloo-absent-rank", "gloo-4rank-slow-rank", "inspector-straggler"]
    + ["nvidia-8rank-nanogpt", "nvidia-2of128-sampled"],
)
def test_real_traces_keep_their_verdict(rankscope, pack, traces, name):
    assert outcome(rankscope.why(pack(traces / name))) == outcome(rankscope.why(traces / name))


def test_a_profile_keeps_its_kernels_and_so_its_whole_verdict(rankscope, pack, tmp_path):
    traces = save_all(training(), tmp_path)
    whole, packed = rankscope.why(traces), pack(traces)
    with tarfile.open(packed) as archive:
        assert json.load(archive.extractfile(f"{FOLDER}/verdict.json")) == whole
    assert rankscope.why(packed)["gpu"]["compute_ns"] == whole["gpu"]["compute_ns"] > 0


def test_a_margin_too_small_grows_until_the_cause_holds(rankscope, pack, tmp_path):
    path = late(python("/job/data.py:9 in decode")).write(tmp_path / "job")
    [whole], [part] = (rankscope.why(each)["findings"] for each in (path, pack("--margin", "20ms", path)))
    assert part["cause"]["kind"] == whole["cause"]["kind"] == "user_code"


def test_an_inconclusive_job_keeps_its_reason(rankscope, pack, traces):
    path = traces / "nvidia-2of128-sampled"
    assert rankscope.why(pack("--margin", "1ms", path))["summary"] == rankscope.why(path)["summary"]


def test_ranks_left_out_are_not_blamed(rankscope, pack, tmp_path):
    path = Job(4).train().stick([0, 1, 2]).end().write(tmp_path)
    assert outcome(rankscope.why(pack("--ranks", "0-1", path))) == outcome(rankscope.why("--ranks", "0-1", path))


def test_doubts_travel_with_it(rankscope, pack, tmp_path):
    path = Job(2).train().end(0).write(tmp_path)
    path.write_text(path.read_text() + "{broken\n" + path.read_text().splitlines()[-1])
    doubt = rankscope.why(path)["coverage"]["notes"][0]
    assert "job.ndjson" in doubt and doubt in rankscope.why(pack(path))["coverage"]["notes"]


def test_the_traces_are_preferred_to_a_bundle_among_them(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", data=2, steps=30)
    whole = rankscope.why(tmp_path)["coverage"]["ops"]
    rankscope("bundle", "--margin", "500ms", ".", cwd=tmp_path)
    assert rankscope.why(tmp_path / "rankscope-bundle.tar.gz")["coverage"]["ops"] < whole
    assert rankscope.why(tmp_path)["coverage"]["ops"] == whole


@pytest.mark.parametrize("unpack", [gzip.decompress, bytes], ids=["tar", "gzip"])
def test_a_bundle_cut_short_blames_no_missing_rank(rankscope, late_bundle, tmp_path, unpack):
    content = unpack(late_bundle.read_bytes())
    (tmp_path / "cut").write_bytes(content[: len(content) // 2])
    answer = rankscope.why(tmp_path / "cut")
    assert answer["verdict"] not in ("dead", "hung", "healthy")
    assert 0 < answer["coverage"]["ranks_seen"] < 16
    assert any("cut off" in note for note in answer["coverage"]["notes"])


def test_a_wrong_checksum_is_reported(rankscope, late_bundle, tmp_path):
    content = bytearray(late_bundle.read_bytes())
    content[-6] ^= 1
    (tmp_path / "flipped").write_bytes(content)
    assert any("checksum" in note for note in rankscope.why(tmp_path / "flipped")["coverage"]["notes"])


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"traces/rank0.rsc": b"x"}, "traces/rank0.rsc: unknown format"),
        ({f"{FOLDER}/manifest.json": b""}, "manifest is damaged"),
        ({f"{FOLDER}/manifest.json": b'{"bundle":2}'}, "upgrade it"),
        ({f"{FOLDER}/manifest.json": b'{"bundle":1,"holds":""}', f"{FOLDER}/records/x": b"junk"}, "no rank"),
    ],
)
def test_other_archives_are_refused_clearly(rankscope, tmp_path, members, message):
    error = rankscope("why", archive_of(tmp_path / "other.tar", members), status=1).stderr
    assert "other.tar" in error and message in error


def test_a_size_that_lies_takes_no_memory(rankscope, tmp_path):
    head = tarfile.TarInfo(f"{FOLDER}/manifest.json")
    head.size = 8**11 - 1
    (tmp_path / "lie.tar").write_bytes(head.tobuf(tarfile.USTAR_FORMAT))
    limit = {"ASAN_OPTIONS": "max_allocation_size_mb=64:exitcode=99"}
    assert "cut off" in rankscope("why", tmp_path / "lie.tar", status=1, env=limit).stderr


def test_misuse(rankscope, late_job, late_bundle):
    assert "more than zero" in rankscope("bundle", "--margin", "0", late_job, status=2).stderr
    assert "also an input" in rankscope("bundle", "-o", late_bundle, late_bundle, status=2).stderr
    assert "No space left" in rankscope("bundle", "-o", "/dev/full", late_job, status=1).stderr
