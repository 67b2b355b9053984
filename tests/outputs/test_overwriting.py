"""No command writes over what it has read, or over what is no file, or leaves half of a file."""

import os
import resource
import signal

import pytest
from support import records
from support.simulator import simulate


@pytest.mark.parametrize("command", ["export", "report", "bundle"])
def test_a_trace_in_a_given_folder_is_not_taken_as_the_output(rankscope, tmp_path, command):
    path = records.write(tmp_path / "job.ndjson", records.job())
    before = path.read_bytes()
    assert "also an input" in rankscope(command, "-o", path, tmp_path, status=1).stderr
    assert path.read_bytes() == before


def test_a_pipe_or_device_is_not_replaced_by_a_file(rankscope, tmp_path):
    path = records.write(tmp_path / "job.ndjson", records.job())
    os.mkfifo(tmp_path / "pipe")
    assert (
        "not a regular file" in rankscope("metrics", "--keep", "10000d", "-o", tmp_path / "pipe", path, status=1).stderr
    )
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("command", ["export", "report", "bundle"])
def test_a_write_that_fails_leaves_the_old_file(rankscope, tmp_path, command):
    def fill_disk_early():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    job = records.write(tmp_path / "job.ndjson", records.job())
    (tmp_path / "out").write_text("the old one")
    result = rankscope(command, "-o", tmp_path / "out", job, status=1, preexec_fn=fill_disk_early)
    assert f"cannot write {tmp_path / 'out'}: File too large" in result.stderr
    assert (tmp_path / "out").read_text() == "the old one" and sorted(os.listdir(tmp_path)) == ["job.ndjson", "out"]


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(rankscope, tmp_path):
    job = records.write(tmp_path / "job.ndjson", records.job())
    (tmp_path / "out").touch(0o600)
    (tmp_path / "latest").symlink_to("out")
    rankscope("export", "-o", tmp_path / "latest", job)
    assert (tmp_path / "latest").is_symlink() and (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "out").read_text() == rankscope("export", job).stdout


@pytest.mark.parametrize("share", [0.2, 0.55, 0.93, 0.97])
@pytest.mark.parametrize("at_a_line_end", [False, True])
def test_an_export_that_was_cut_blames_no_innocent_rank(rankscope, tmp_path, share, at_a_line_end):
    simulate(tmp_path / "job", format="rsc", data=8, steps=20, fault="never_enqueued", culprit=2)
    whole = rankscope("export", tmp_path / "job").stdout
    end = whole.index("\n", int(len(whole) * share))
    (tmp_path / "cut").write_text(whole[: end + 1 if at_a_line_end else end - 5])
    verdict = rankscope.why(tmp_path / "cut")
    assert verdict["verdict"] == "hung" and set(verdict["culprits"]) <= {2}
    assert any("ends part of the way through" in note for note in verdict["coverage"]["notes"])
