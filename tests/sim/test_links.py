import json
import random

import pytest
from support import records
from support.simulator import simulate

RING = dict(tensor=2, data=16, layers=3, steps=10, traffic=50, links=True, format="rsc")


def links_of(rankscope, *arguments):
    return json.loads(rankscope("links", "--json", *arguments).stdout)["links"]


@pytest.mark.parametrize("onset", [0, 5])
def test_a_slow_link_comes_first_at_its_true_rate(rankscope, tmp_path, onset):
    truth = simulate(tmp_path, fault="slow_link", onset=onset, **RING)
    worst, *others = links_of(rankscope, tmp_path)
    assert (worst["sender"], worst["receiver"], worst["scope"]) == (truth["sender"], truth["receiver"], "link")
    assert worst["relative"] == pytest.approx(1 / 3, rel=0.15)
    assert worst["slow_since_ns"] == (pytest.approx(truth["onset_ns"], abs=2e8) if onset else None)
    assert others and not any(link["slow"] for link in others)
    assert rankscope("links", tmp_path).stdout.startswith(f"The link from rank {truth['sender']} (gpu-")


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_links_that_share_an_end_blame_that_end(rankscope, tmp_path, end):
    simulate(tmp_path, fault=f"slow_{end}", culprit=9, **RING | dict(tensor=8, data=4))
    slow = [link for link in links_of(rankscope, tmp_path) if link["slow"]]
    assert [(link[end], link["scope"]) for link in slow] == [(9, end)] * 2


def test_why_names_and_prices_a_slow_link(rankscope, tmp_path):
    truth = simulate(tmp_path, fault="slow_link", **RING | dict(tensor=1, data=32, steps=20))
    answer = rankscope.why(tmp_path)
    assert [finding["kind"] for finding in answer["findings"]] == ["slow_link"]
    assert answer["culprits"] == truth["culprits"]
    assert answer["slowdown"] == pytest.approx(truth["slowdown"], rel=0.15)


@pytest.mark.parametrize("fault", ["none", "late_enqueue", "late_device"])
def test_a_late_rank_is_no_slow_link(rankscope, tmp_path, fault):
    simulate(tmp_path, fault=fault, culprit=8, cost=40, **RING)
    assert all(link["relative"] > 0.8 for link in links_of(rankscope, tmp_path))


def test_a_communicator_that_is_slow_throughout_blames_no_link(rankscope, tmp_path):
    simulate(tmp_path, fault="slow_comm", seed=5, cost=40, **RING | dict(tensor=8, data=4, layers=1))
    links = links_of(rankscope, tmp_path)
    assert any(link["slow"] for link in links) and not any(link["scope"] for link in links)


def test_without_steps_it_says_how_to_record_them(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", steps=2)
    assert "RANKSCOPE_LEVEL=step" in rankscope("links", tmp_path, status=1).stderr


def test_links_that_only_scatter_widely_are_not_called_slow(rankscope, tmp_path):
    chance = random.Random(1)

    def step(rank):
        wire_ns = int(100_000 * chance.lognormvariate(0, 1))
        return {"dir": "send", "peer": (rank + 1) % 4, "channel": 0, "bytes": 1 << 19, "wire_ns": wire_ns}

    ops = [records.op(rank, seq, 4, steps=[step(rank)]) for seq in range(1500) for rank in range(4)]
    links = links_of(rankscope, records.write(tmp_path / "noisy", ops))
    assert [link["slow"] for link in links] == [False] * 4
