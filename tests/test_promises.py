"""What must stay true of the project as a whole."""

import collections
import graphlib
import json
import lzma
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
    [listing] = DATA.glob(f"{sample}.ndjson*")
    with (lzma.open if listing.suffix == ".xz" else open)(listing) as lines:
        expected = [json.loads(line) for line in lines]
    read = rankscope.records(DATA / sample, kind=None)
    assert [{key: record.get(key) for key in known} for record, known in zip(read, expected)] == expected
    assert len(read) == len(expected)


@pytest.mark.parametrize("sample", ["format-1-recorder", "format-1-recorder-bundle"])
def test_a_released_recording_of_a_crash_keeps_its_verdict(rankscope, sample):
    """The tutorial's crash on two ranks, with stacks, counters, steps and endings."""
    answer = rankscope.why(DATA / sample)
    cause = answer["findings"][0]["cause"]
    assert (answer["verdict"], answer["culprits"], cause["kind"]) == ("dead", [1], "exception")
    assert cause["frames"][0] == {"file": "/tmp/job/train.py", "line": 32, "function": "__getitem__"}


def test_every_released_option_key_column_and_metric_is_still_there(rankscope, tmp_path):
    released = set((DATA / "released-interface.txt").read_text().splitlines())
    assert len(released) > 500 and sorted(released - interface(rankscope, tmp_path)) == []


@pytest.mark.parametrize("layer", LAYERS)
def test_dependencies_point_one_way(layer):
    allowed = tuple(f"{name}/" for name in (layer, *LAYERS[layer]))
    for path in (ROOT / "src" / layer).rglob("*.[ch]"):
        for included in re.findall(r'#include "(\w+/[^"]+)"', path.read_text()):
            assert included.startswith(allowed), path


def test_includes_form_no_circle():
    """A source file and its header count as one."""
    includes = graphlib.TopologicalSorter()
    for path in (ROOT / "src").rglob("*.[ch]"):
        name = str(path.relative_to(ROOT / "src").with_suffix(""))
        includes.add(name, *set(re.findall(r'#include "(.+)\.h"', path.read_text())) - {name})
    assert list(includes.static_order())


def test_a_shared_type_s_name_has_one_meaning():
    homes = collections.defaultdict(set)
    for path in (ROOT / "src").rglob("*.[ch]"):
        for tag in re.findall(r"\b(?:struct|union|enum) (rs_\w+) \{", path.read_text()):
            homes[tag].add(path)
    assert homes and {tag: paths for tag, paths in homes.items() if len(paths) > 1} == {}


def test_every_function_of_a_header_is_used():
    """A name comes once where it is defined, and once more if it is declared apart from that."""
    files = [path for folder in ("src", "tests", "bench") for path in (ROOT / folder).rglob("*.[ch]")]
    texts = {path: re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL) for path in files}
    mentions = collections.Counter(name for text in texts.values() for name in re.findall(r"\brs_\w+", text))
    headers = "".join(text for path, text in texts.items() if path.suffix == ".h")
    functions = re.findall(r"^(?!typedef)(static )?\w[\w *]*\b(rs_\w+)\(", headers, re.MULTILINE)
    assert functions and [name for is_inline, name in functions if mentions[name] <= (1 if is_inline else 2)] == []


def test_the_architecture_page_lists_every_folder():
    page = (ROOT / "docs" / "architecture.md").read_text()
    folders = [path.relative_to(ROOT / "src") for pattern in ("*/", "*/*/") for path in (ROOT / "src").glob(pattern)]
    assert folders and [folder for folder in folders if f"`{folder}`" not in page] == []


def test_the_reference_page_is_current(rankscope):
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert page == rankscope("man", "--markdown").stdout, "run: make reference"
    for command in commands(rankscope):
        assert f"### `{command}`" in page
        for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", rankscope(command, "--help").stdout, re.MULTILINE):
            assert re.search(rf"^- `(-\w, )?{option}[ `]", page, re.MULTILINE), (command, option)
    assert page.count("- `--window-ops") == 1


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_every_page_that_the_code_names_exists():
    files = [path for folder in ("src", "scripts", "bench") for path in (ROOT / folder).rglob("*") if path.is_file()]
    texts = (path.read_bytes() for path in files if path.suffix != ".pyc")
    named = {name.decode() for text in texts for name in re.findall(rb"docs/[\w/-]+\.md", text)}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def commands(rankscope):
    return re.findall(r"^  (\w+) {2,}\w", rankscope("--help").stdout, re.MULTILINE)


def test_every_command_has_help_with_an_example(rankscope):
    assert {"why", "run", "demo", "stats"} <= set(commands(rankscope)) and commands(rankscope)[0] == "why"
    for command in commands(rankscope):
        assert f"rankscope {command}" in rankscope(command, "--help").stdout.split("Examples:")[1]
    assert rankscope("--version").stdout == f"rankscope {(ROOT / 'VERSION').read_text()}"


def test_usage_errors_suggest_what_was_meant(rankscope):
    assert "did you mean 'stats'" in rankscope("stat", status=2).stderr
    assert "did you mean 'rankscope why VERSION'" in rankscope("VERSION", status=2, cwd=ROOT).stderr
    assert "did you mean --json" in rankscope("why", "--jsn", ".", status=2).stderr
    assert "not a duration" in rankscope("why", "--hang-after=soon", ".", status=2).stderr
    assert "needs a value" in rankscope("why", ".", "--hang-after", status=2).stderr
    assert "expected PATH" in rankscope("why", status=2).stderr
