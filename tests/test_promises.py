"""What must stay true of the project as a whole."""

import graphlib
import json
import re

import pytest
from support.builds import DATA, ROOT
from support.interface import interface

# Each layer, and the layers that it may include.
LAYERS = {
    "base": [],
    "format": ["base"],
    "plugin": ["base", "format"],
    "model": ["base", "format"],
    "read": ["base", "format", "model"],
    "analyse": ["base", "format", "model"],
    "source": ["base", "format", "model", "read"],
    "assemble": ["base", "format", "model", "read", "source", "analyse"],
    "sim": ["base", "format", "model", "plugin/abi"],
    "write": ["base", "format", "model", "analyse"],
    "net": ["base"],
    "metrics": ["base", "format", "model", "analyse", "read", "source", "assemble", "write"],
    "clickhouse": ["base", "format", "model", "analyse", "read", "source", "assemble", "write", "net"],
    "library": ["base", "format", "model", "analyse", "read", "source", "assemble", "clickhouse", "write"],
    "api": ["base", "format", "model", "analyse", "write", "library"],
}


@pytest.mark.parametrize("sample", sorted(path.name for path in DATA.glob("format-*/")))
def test_every_released_format_opens_whole(rankscope, sample):
    """Later releases may add keys, and must keep every one that is there."""
    expected = [json.loads(line) for line in (DATA / f"{sample}.ndjson").read_text().splitlines()]
    read = rankscope.records(DATA / sample, kind=None)
    assert [{key: record.get(key) for key in known} for record, known in zip(read, expected)] == expected
    assert len(read) == len(expected)


def test_every_released_option_key_column_and_metric_is_still_there(rankscope, tmp_path):
    released = set((DATA / "released-interface.txt").read_text().splitlines())
    assert len(released) > 500 and sorted(released - interface(rankscope, tmp_path)) == []


@pytest.mark.parametrize("layer", LAYERS)
def test_dependencies_point_one_way(layer):
    allowed = tuple(f"{name}/" for name in (layer, *LAYERS[layer]))
    for path in (ROOT / "src" / layer).rglob("*.[ch]"):
        for included in re.findall(r'#include "(\w+/[^"]+)"', path.read_text()):
            assert included.startswith(allowed), path


@pytest.mark.parametrize(
    "pattern", ["**/*.h", *(f"{folder}/**/*.[ch]" for folder in ("analyse/hang", "assemble", "cli", "model", "source"))]
)
def test_includes_form_no_circle(pattern):
    """A source file and its header count as one."""
    includes = graphlib.TopologicalSorter()
    for path in (ROOT / "src").glob(pattern):
        name = str(path.relative_to(ROOT / "src").with_suffix(""))
        includes.add(name, *set(re.findall(r'#include "(.+)\.h"', path.read_text())) - {name})
    assert list(includes.static_order())


def test_the_architecture_page_lists_every_folder():
    page = (ROOT / "docs" / "architecture.md").read_text()
    folders = [path.relative_to(ROOT / "src") for pattern in ("*/", "*/*/") for path in (ROOT / "src").glob(pattern)]
    assert folders and [folder for folder in folders if f"`{folder}`" not in page] == []


def test_the_settings_page_lists_every_setting_with_its_default():
    declared = re.findall(r'SETTING\("(\w+)"(.*?)\}', (ROOT / "src/format/settings.c").read_text(), re.DOTALL)
    rows = dict(re.findall(r"^\| `RANKSCOPE_(\w+)` \|(.*?)\|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE))
    assert list(rows) == [name for name, _ in declared]
    for name, rest in declared:
        assert all(f"`{default}`" == rows[name].strip() for default in re.findall(r'fallback = "(.*?)"', rest))


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def commands(rankscope):
    return re.findall(r"^  (\w+) {2,}\w", rankscope("--help").stdout, re.MULTILINE)


def test_every_command_has_help_with_an_example(rankscope):
    assert {"why", "run", "demo", "stats"} <= set(commands(rankscope))
    for command in commands(rankscope):
        assert f"rankscope {command}" in rankscope(command, "--help").stdout.split("Examples:")[1]
    assert rankscope("--version").stdout == f"rankscope {(ROOT / 'VERSION').read_text()}"


def test_usage_errors_suggest_what_was_meant(rankscope):
    assert "did you mean 'stats'" in rankscope("stat", status=2).stderr
    assert "did you mean --json" in rankscope("why", "--jsn", ".", status=2).stderr
    assert "not a duration" in rankscope("why", "--hang-after=soon", ".", status=2).stderr
    assert "needs a value" in rankscope("why", ".", "--hang-after", status=2).stderr
    assert "expected PATH" in rankscope("why", status=2).stderr
