"""Everything that a script can depend on, as a set of lines. `python -m support.interface BUILD` prints a build's."""

import json
import re
import sys
import tempfile
from pathlib import Path

from support.builds import DATA, Build
from support.simulator import simulate

STORED = [DATA / "format-1", DATA / "format-1-bundle", DATA / "cases/pytorch/three-steps-ddp-a"]
FAULTS = """late_device late_enqueue slow_stage uneven_data slow_link slow_comm never_enqueued never_started
    stalled_transfer wrong_op deadlock dead_rank""".split()


def key_paths(value, path):
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from key_paths(member, f"{path}.{key}")
    elif isinstance(value, list):
        for member in value:
            yield from key_paths(member, path)


def options(build):
    for command in re.findall(r"^  ([a-z]+) {2,}", build("--help").stdout, re.M):
        yield f"command {command}"
        for letter, name in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", build(command, "--help").stdout, re.M):
            yield from (f"option {command} {option}" for option in (letter, name) if option)
    yield from (f"setting {name}" for name in re.findall(r"RANKSCOPE_[A-Z_]+", build("man").stdout))


def outputs(build, job):
    def printed(*arguments):
        return build(*arguments, status=None).stdout

    for arguments in ["why", job], ["stats", job], ["links", job], ["diff", job, job]:
        yield from key_paths(json.loads(printed(*arguments, "--json") or "{}"), f"key {arguments[0]}")
    for record in build.records(job, kind=None):
        yield from key_paths(record, f"key export.{record['type']}")
    for place, name in enumerate(printed("export", "--format", "csv", job).split("\n", 1)[0].split(",")):
        yield f"csv {place} {name}"
    for line in printed("watch", "--until-end", "--for", "1s", job).splitlines():
        yield from (f"key watch.{key}" for key in json.loads(line))
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", printed("metrics", "--keep", "36500d", job), re.M):
        yield from (f"metric {name} {label}" for label in re.findall(r'(\w+)="', labels))


def columns(build):
    for table, body in re.findall(
        r"CREATE TABLE[^\n(]*?(\S+)\s*\((.*?)\n\)", build("ship", "--print-schema").stdout, re.S
    ):
        yield from (f"column {table} {name}" for name in re.findall(r"^\s+`?([\w.]+)`? \w", body, re.M))


def finding_keys(build, job):
    for finding in build.why(job)["findings"]:
        yield from key_paths(finding, f"key {finding['kind']}")


def interface(build, folder):
    lines = {*options(build), *columns(build)}
    for fault in FAULTS:
        simulate(
            folder / fault, fault=fault, format="rsc", pipeline=2, microbatches=4, steps=40, links=fault == "slow_link"
        )
        lines.update(finding_keys(build, folder / fault))
    for job in *STORED, folder / "slow_link", folder / "late_device":
        lines.update(outputs(build, job))
    for arguments in ["doctor", "--json"], ["env", "--format", "json"]:
        lines.update(key_paths(json.loads(build(*arguments, status=None).stdout), f"key {arguments[0]}"))
    return lines


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*sorted(interface(Build(sys.argv[1]), Path(scratch))), sep="\n")
