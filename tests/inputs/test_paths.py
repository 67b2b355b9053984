"""Finding the files, and saying what is wrong when there are none."""

import fcntl
import gzip
import os
import pty
import select
import subprocess
import termios

import pytest
from support.builds import environment
from support.records import as_lines, job, ops_by_rank, write
from support.servers import wait_for

FOUND = {0: 3, 1: 3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"step 1 loss 2.3\n", "unknown format"),
        (b'{"type":"op","rank":0,"seq":', "cut off"),
        (b'{"type":"op","rank":99999999}\n', "out of range"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(rankscope, tmp_path, content, cause):
    path = tmp_path / "input"
    if content is not None:
        path.write_bytes(content)
    result = rankscope("stats", path, status=1)
    assert str(path) in result.stderr and cause in result.stderr
    assert result.stdout == ""


def test_an_empty_folder(rankscope, tmp_path):
    (tmp_path / "below").mkdir()
    assert "the folder is empty" in rankscope("stats", tmp_path, status=1).stderr


def test_a_missing_path_fails_beside_a_good_one(rankscope, tmp_path):
    assert "absent" in rankscope("stats", write(tmp_path / "a", job()), tmp_path / "absent", status=1).stderr


def test_folders_are_searched_once_through_loops_and_past_pipes(rankscope, tmp_path):
    path = write(tmp_path / "deep" / "er" / "no extension", job())
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(path)
    os.mkfifo(tmp_path / "pipe")
    stats = rankscope.stats(tmp_path, path, tmp_path / "deep")
    assert ops_by_rank(stats) == FOUND and stats["notes"] == []


def test_a_compressed_copy_is_not_counted_twice(rankscope, tmp_path):
    path = write(tmp_path / "a.ndjson", job())
    (tmp_path / "a.ndjson.gz").write_bytes(gzip.compress(path.read_bytes()))
    stats = rankscope.stats(tmp_path)
    assert ops_by_rank(stats) == FOUND
    assert stats["notes"] == [f"passed over 1 file that another duplicates: {path}.gz"]


def test_stray_files_take_one_note(rankscope, tmp_path):
    write(tmp_path / "a", job())
    for i in range(50):
        (tmp_path / f"worker{i}.log").write_text('{"loss": 2.3}\n')
    (tmp_path / ".hidden").write_text("x")
    stats = rankscope.stats(tmp_path)
    [note] = stats["notes"]
    assert ops_by_rank(stats) == FOUND and "50 files of unknown format" in note and "47 more" in note


def test_many_damaged_files_take_few_notes(rankscope, tmp_path):
    for rank in range(40):
        (tmp_path / str(rank)).write_text(as_lines(job(40)[rank::40]) + '{"type":')
    stats = rankscope.stats(tmp_path)
    assert stats["matched"] == 3 and len(stats["notes"]) == 11 and "more files" in stats["notes"][-1]


def test_standard_input(rankscope):
    result = rankscope("stats", "-", "-", input=gzip.compress(as_lines(job()).encode()), text=False)
    assert result.stdout.startswith(b"6 operations on 2 ranks")


def start_reading(rankscope, stderr):
    """It goes on loading until its input is closed."""
    process = subprocess.Popen(
        [rankscope.command, "stats", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=environment(),
    )
    process.stdin.write(as_lines(job()).encode())
    process.stdin.flush()
    # Once it has taken the input it is surely loading, and the bar's delay has begun.
    wait_for(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))), "the input to be taken")
    return process


def test_progress_shows_on_a_terminal_only(rankscope):
    screen, terminal = pty.openpty()
    to_a_pipe = start_reading(rankscope, subprocess.PIPE)
    to_a_terminal = start_reading(rankscope, terminal)
    wait_for(lambda: select.select([screen], [], [], 0)[0], "the bar")
    results = [process.communicate() for process in (to_a_pipe, to_a_terminal)]
    assert all(output.startswith(b"6 operations") for output, _ in results) and results[0][1] == b""
    shown = b""
    while not shown.endswith(b"  \r") and select.select([screen], [], [], 60)[0]:
        shown += os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)
    assert shown.startswith(b"\rreading") and shown.endswith(b"  \r")
