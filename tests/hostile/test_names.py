"""Whatever a name holds, it steers no terminal and runs in no spreadsheet."""

import csv
import io
import json
import re

import pytest
from support.kineto import Trace
from support.records import op, write
from support.simulator import read_records, simulate

# Clears the screen, sets the title, goes back over the line, and does so again with C1 and with a direction override.
STEERING = "\x1b[2J\x1b]0;x\x07\r\b\x7f\x9b2J\u202e"
NAME = f"odd{STEERING}\nforged"
STEERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]|\nforged")
NAMED_KEYS = [
    "host",
    "job",
    "comm",
    "comm_name",
    "dtype",
    "algo",
    "proto",
    "library",
    "gpu_name",
    "gpu_pci",
    "gpu_uuid",
]
SMALL = {"tensor": 2, "data": 2, "layers": 1, "steps": 20}
JOBS = {
    "slow": SMALL | {"fault": "late_enqueue", "cost": 30},
    "hung": SMALL | {"fault": "never_enqueued"},
    "mismatch": SMALL | {"fault": "wrong_type"},
    "links": SMALL | {"tensor": 8, "steps": 8, "fault": "slow_link", "links": True, "cost": 30},
}
COMMANDS = [
    "why",
    "why --json",
    "why --format hostlist",
    "why --run list",
    "stats --by op,comm,rank",
    "stats --json --by op,comm,rank",
    "links",
    "export",
    "export --format csv",
    "export --format chrome",
    "report -o page.html",
    "bundle -o bundle.tgz",
    "top",
    "metrics",
    "watch --until-end",
]


def renamed(record):
    names = {key: f"{NAME}{record.get(key, '')}" for key in NAMED_KEYS}
    kind = {"op": NAME} if record.get("op") == "all_gather" else {}
    return record | names | kind | {"stack": f"odd{STEERING}", "stream": NAME}


def shown(result):
    text = (result.stdout + result.stderr).decode()
    assert not STEERS.search(text), repr(text[max(STEERS.search(text).start() - 80, 0) :][:160])
    return text


@pytest.fixture(scope="module", params=JOBS)
def folder(rankscope, tmp_path_factory, request):
    """Traces whose every name, their folder's and their files' included, is hostile."""
    scratch = tmp_path_factory.mktemp("names")
    simulate(scratch / "job", **JOBS[request.param])
    write(scratch / "job", map(renamed, read_records(scratch / "job")))
    rankscope("export", "--format", "rsc", "-o", scratch / NAME, scratch / "job")
    first = min((scratch / NAME).iterdir())
    first.with_name(f"{NAME}.rsc").write_bytes(first.read_bytes() + b"damage")
    first.write_text(NAME)
    return scratch / NAME


@pytest.mark.parametrize("command", COMMANDS)
def test_names_in_a_trace_reach_no_terminal(rankscope, folder, command):
    if "--until-end" in command and not rankscope.records(folder, kind="exit"):
        command = "top --sort rank"
    shown(rankscope(*command.split(), folder, status=None, text=False, cwd=folder.parent))


def test_they_are_shown_all_the_same(rankscope, folder):
    assert "odd?[2J" in shown(rankscope("stats", "--by", "comm", folder, text=False))
    assert "odd?[2J" in shown(rankscope("diff", folder, folder, text=False))
    assert rankscope.records(folder)[0]["comm_name"].startswith(NAME)


def test_names_in_a_pytorch_trace_reach_no_terminal(rankscope, tmp_path):
    trace = Trace(world=1, host_name=NAME)
    trace.collective(NAME, 50, 10, Process_Group_Name=NAME, Process_Group_Description=NAME, Seq=1)
    path = trace.save(tmp_path / NAME)
    assert "odd?[2J" in shown(rankscope("annotate", "-o", tmp_path / "copy", path, text=False))
    assert "odd?[2J" in shown(rankscope("stats", "--by", "op,comm", path, text=False))


@pytest.mark.parametrize(
    "line", ["{}", "why {}", "why --{}", "why --since {} .", "ctl --level net {}", "run -o out -- {}"]
)
def test_what_was_typed_is_quoted_back_harmlessly(rankscope, tmp_path, line):
    words = [word.format(NAME) for word in line.split()]
    assert "odd?[2J" in shown(rankscope(*words, status=None, text=False, cwd=tmp_path))


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "\t=1+1", "\r=1+1", '",=1', "a;=1"])
def test_no_cell_is_a_formula(rankscope, tmp_path, formula):
    keys = dict.fromkeys(["host", "job", "comm", "comm_name", "op", "dtype", "algo", "proto"], formula)
    text = rankscope("export", "--format", "csv", write(tmp_path / "a", [op(0, 0, **keys)])).stdout
    [row] = csv.DictReader(io.StringIO(text))
    assert all(row[key].endswith(formula[-2:]) for key in keys)
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells), json.dumps(cells)
