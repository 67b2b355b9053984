"""Whatever a name holds, it steers no terminal and runs in no spreadsheet."""

import csv
import io
import json
import re

import pytest
from support import clickhouse
from support.installing import run
from support.kineto import Trace
from support.records import op, write
from support.servers import NO_PROXY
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
USAGE_ERROR = 2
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
    result = rankscope(*command.split(), folder, status=None, text=False, cwd=folder.parent)
    assert result.returncode != USAGE_ERROR
    shown(result)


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


@pytest.mark.parametrize("line", ["doctor", "doctor --json", "doctor --library {}", "doctor --python {}"])
def test_names_in_the_environment_are_checked_harmlessly(rankscope, tmp_path, line):
    settings = ["NCCL_PROFILER_PLUGIN", "RANKSCOPE_DIR", "RANKSCOPE_CHAIN", "RANKSCOPE_SOCKET", "RANKSCOPE_LEVEL"]
    env = dict.fromkeys([*settings, "TMPDIR", f"RANKSCOPE_{NAME}"], NAME)
    words = [word.format(NAME) for word in line.split()]
    assert "odd" in shown(rankscope(*words, status=1, text=False, cwd=tmp_path, env=env))


@pytest.mark.parametrize(("form", "status"), [("sh", 0), ("json", 0), ("plain", 1)])
@pytest.mark.parametrize("name", [NAME, STEERING])
def test_the_lines_for_a_job_script_reach_no_terminal(rankscope, form, status, name):
    env = {"NCCL_PROFILER_PLUGIN": name, "LD_LIBRARY_PATH": name}
    shown(rankscope("env", "--format", form, "-o", name, status=status, text=False, env=env))


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_those_lines_set_the_names_all_the_same(rankscope, shell):
    folder = f"/{NAME}'%s\\1\t1\n"
    lines = rankscope("env", "-o", folder).stdout
    assert run(shell, "-c", lines + 'test "$RANKSCOPE_DIR" = "$1"', shell, folder).stderr == ""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    [started] = clickhouse.start_shards(tmp_path_factory.mktemp("clickhouse"), 1)
    try:
        started.wait()
        yield started
    finally:
        started.kill()


def test_names_in_clickhouse_reach_no_terminal(rankscope, server, folder):
    def said(*words, status=0):
        return shown(rankscope(*words, status=status, text=False, env=NO_PROXY))

    url = f"{server.url}/{folder.parent.name}"
    assert "odd?[2J" in said("ship", url, folder)
    assert "odd?[2J" in said("ship", url, "--host", NAME + "s", folder, status=1)
    assert "odd?[2J" in said("fleet", url)
    assert "odd" in said("fleet", "--json", url)


@pytest.mark.parametrize("command", ["ship", "fleet"])
def test_a_servers_complaint_reaches_no_terminal(rankscope, command):
    with clickhouse.Site(lambda *_: (400, f"Code: 62. DB::Exception: {NAME}".encode())) as site:
        assert "odd?[2J" in shown(rankscope(command, site.url, status=1, text=False, env=NO_PROXY))


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "\t=1+1", "\r=1+1", '",=1', "a;=1"])
def test_no_cell_is_a_formula(rankscope, tmp_path, formula):
    keys = dict.fromkeys(["host", "job", "comm", "comm_name", "op", "dtype", "algo", "proto"], formula)
    text = rankscope("export", "--format", "csv", write(tmp_path / "a", [op(0, 0, **keys)])).stdout
    [row] = csv.DictReader(io.StringIO(text))
    assert all(row[key].endswith(formula[-2:]) for key in keys)
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells), json.dumps(cells)
