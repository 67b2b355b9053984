"""Whole jobs whose right verdict is known. data/cases/README.md explains the expectations."""

import json

import pytest
from support import builds

OWN = builds.DATA / "cases"
EXPECTED = json.loads((OWN / "expected.json").read_text())
# Other people's traces, which stay in ../shared.
PUBLIC = ["public/torchrec-alltoall", "public/torchrec-sleep"]


def check(answer, expected):
    named, guilty = set(answer["culprits"]), set(expected["culprits"])
    if expected.get("or_suspected") and not named:
        assert answer["suspects"] == expected["culprits"]
        assert answer["verdict"] != "healthy"
    else:
        assert answer["verdict"] in expected["verdicts"]
        assert guilty <= named <= guilty | set(expected.get("tolerated", []))
    assert not {finding["kind"] for finding in answer["findings"]} & set(expected.get("not_kinds", []))
    if "involves" in expected:
        assert expected["involves"] in [finding["ranks"] for finding in answer["findings"]]
    if "steps" in expected:
        assert answer["steps"]["count"] == expected["steps"]
    if "slowdown" in expected:
        assert answer["slowdown"] == pytest.approx(expected["slowdown"], rel=0.1)


def check_advice(rankscope, folder, expected):
    if "mentions" in expected:
        text = " ".join(rankscope("why", folder, status=None).stdout.split())
        assert [word for word in expected["mentions"] if word not in text] == []
    if expected.get("drain") is False:
        assert rankscope("why", "--format", "hostlist", folder, status=None).stdout == ""
        # Profiles seldom name their hosts, so an empty list alone proves little.
        assert rankscope.why(folder)["action"] in ("fix_program", "rebalance") or folder.parent.name == "logs"


@pytest.mark.parametrize("name", EXPECTED)
def test_own_case(rankscope, name):
    check(rankscope.why(OWN / name), EXPECTED[name])
    check_advice(rankscope, OWN / name, EXPECTED[name])


@pytest.mark.parametrize("name", PUBLIC)
def test_public_case(rankscope, shared, name):
    cases = shared / "data" / "cases"
    check(rankscope.why(cases / name), json.loads((cases / "expected.json").read_text())[name])
