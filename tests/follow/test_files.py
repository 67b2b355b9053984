"""The commands that follow a job find in a folder what the others do, or say what they leave out."""

import gzip
import json
import re
import shutil
import time

import pytest
from support.records import as_lines, job, write
from support.servers import Background, wait_for, wait_for_look
from support.simulator import simulate

LAYOUTS = {
    "array": json.dumps,
    "indented-array": lambda records: json.dumps(records, indent=2),
    "indented": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "run-together": lambda records: "".join(map(json.dumps, records)) + " ",
    "marked": lambda records: "\ufeff" + as_lines(records),
    "carriage-returns": lambda records: as_lines(records).replace("\n", "\r"),
}


def recent_job(count=3, **keys):
    return job(count=count, at=time.time_ns() - 60 * 10**9, **keys)


def operations_in(metrics):
    return sum(map(int, re.findall(r"^rankscope_operations_total\S* (\d+)$", metrics, re.M)))


def follow(rankscope, path):
    """How many operations were found, and what was said."""
    result = rankscope("metrics", path)
    return operations_in(result.stdout), result.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_are_found_however_they_are_laid_out(rankscope, tmp_path, layout):
    """They take several reads, which end anywhere."""
    records = recent_job(2000, comment='}"{\\', peers=[{"peer": 0}])
    (tmp_path / "a").write_text(LAYOUTS[layout](records))
    assert follow(rankscope, tmp_path) == (4000, "")


@pytest.mark.parametrize("indent", ["", "  ", " 3: ", "[1,0]<stdout>:"])
@pytest.mark.parametrize("bad", ['{"type":"op","comm":"wor', '{"type":"op","peers":[{', "}}", "nonsense"])
def test_a_bad_line_costs_only_itself(rankscope, tmp_path, indent, bad):
    first, *rest = map(json.dumps, recent_job())
    (tmp_path / "a").write_text("".join(f"{indent}{line}\n" for line in [first, bad, *rest]))
    count, said = follow(rankscope, tmp_path)
    assert count == 6 and "skipped lines" in said


def test_links_and_hidden_copies_count_nothing_twice(rankscope, tmp_path):
    write(tmp_path / "run" / "a", recent_job())
    (tmp_path / "latest").symlink_to("run")
    shutil.copytree(tmp_path / "run", tmp_path / ".snapshot")
    shutil.copy(tmp_path / "run" / "a", tmp_path / "run" / ".a.partial")
    assert follow(rankscope, tmp_path) == follow(rankscope, tmp_path / ".snapshot") == (6, "")


@pytest.mark.parametrize("format", ["ndjson", "rsc"])
@pytest.mark.parametrize("change", ["renamed", "copied", "another job"])
def test_a_file_that_is_renamed_or_replaced_counts_nothing_twice(rankscope, tmp_path, format, change):
    def saved(name, records):
        rankscope("export", "--format", format, "-o", tmp_path / name, write(tmp_path / "records", records))
        return min((tmp_path / name).iterdir()) if format == "rsc" else tmp_path / name

    def count_once_it_reaches(least):
        wait_for(lambda: output.exists() and operations_in(output.read_text()) >= least, f"{least} operations")
        return operations_in(output.read_text())

    live, output = tmp_path / "live", tmp_path / "metrics"
    live.mkdir()
    saved("first", recent_job(size=1, job="first")).rename(live / "a")
    with Background(tmp_path / "log", rankscope.command, "metrics", "-f", "--interval", "20ms", "-o", output, live):
        assert count_once_it_reaches(3) == 3
        if change == "another job":
            saved("other", recent_job(size=1, count=9, job="other")).rename(live / "a")
        elif change == "renamed":
            # In two steps, so that no listing can fall between the names and find neither.
            (live / "b").hardlink_to(live / "a")
            wait_for_look(live)
            (live / "a").unlink()
        else:
            shutil.copy(live / "a", tmp_path / "copy").rename(live / "a")
        expected = 112 if change == "another job" else 103
        saved("last", recent_job(size=1, count=100, job="last")).rename(live / "z")
        assert count_once_it_reaches(expected) == expected


@pytest.mark.parametrize("format", ["ndjson", "rsc"])
def test_a_rank_that_was_left_out_of_an_export_is_not_dead(rankscope, tmp_path, format):
    simulate(tmp_path / "whole", tensor=2, data=2, layers=2, steps=12, fault="never_enqueued", culprit=2)
    rankscope("export", "--format", format, "--ranks", "0,1,3", "-o", tmp_path / "part", tmp_path / "whole")
    assert "members that were not selected" in " ".join(rankscope("top", tmp_path / "part").stdout.split())


def test_only_the_present_run_has_its_warnings_passed_on(rankscope, tmp_path):
    write(tmp_path / "a", [{"type": "note", "text": "of today"}, *recent_job(job="new")])
    write(tmp_path / "b", [{"type": "note", "text": "of last year"}, *job(job="old", at=10**18)])
    assert rankscope("watch", "--for", "1ms", tmp_path).stderr == "rankscope: warning: of today\n"


@pytest.mark.parametrize("command", ["metrics", "top", "watch --for 1ms"])
@pytest.mark.parametrize("encode", [lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16")])
def test_a_file_that_only_other_commands_read_is_named(rankscope, tmp_path, command, encode):
    (tmp_path / "packed").write_bytes(encode(as_lines(recent_job())))
    (tmp_path / "log.gz").write_bytes(encode("not a trace\n"))
    said = rankscope(*command.split(), tmp_path).stderr
    assert said.count("left out") == 1 and "packed: left out" in said
    simulate(tmp_path / "trace", format="rsc", data=2, steps=2)
    assert "left out" not in rankscope(*command.split(), tmp_path).stderr


@pytest.mark.parametrize("command", ["watch", "metrics --follow --interval 20ms --output {}"])
def test_a_warning_comes_at_once_and_only_once(rankscope, tmp_path, command):
    (tmp_path / "a").write_text(as_lines(recent_job()) + "nonsense\n")
    words = [word.format(tmp_path / "metrics") for word in command.split()]
    with Background(tmp_path / "log", rankscope.command, *words, tmp_path / "a") as running:
        wait_for(lambda: "skipped lines" in running.log.read_text(), "the warning", seconds=10)
        assert running.stop().count("skipped lines") == 1
