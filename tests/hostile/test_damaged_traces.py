"""A cut or a flipped byte in a .rsc file costs one block, is reported, and never yields a wrong record."""

import pytest
from support import rsc
from support.simulator import simulate


class Trace:
    def __init__(self, rankscope, folder):
        simulate(folder, format="rsc", tensor=1, data=2, layers=1, steps=3000)
        self.rankscope = rankscope
        self.folder = folder
        self.path = min(folder.iterdir())
        self.data = self.path.read_bytes()
        self.blocks = list(rsc.blocks(self.data))
        self.rows = self.export().stdout.splitlines()

    def export(self):
        return self.rankscope("export", "--format", "csv", self.path)

    def lost_rows(self, data):
        self.path.write_bytes(data)
        result = self.export()
        rows = result.stdout.splitlines()
        assert f"warning: {self.path}: " in result.stderr and " at byte " in result.stderr
        assert len(set(rows)) == len(rows) and set(rows) <= set(self.rows)
        return len(self.rows) - len(rows)

    def places(self):
        """In the head and the payload of a block of each type, and of the last block of operations."""
        firsts = {block.type: block for block in reversed(self.blocks)}
        of_ops = [block for block in self.blocks if block.type == rsc.OPS]
        assert len(of_ops) > 1
        for block in [*firsts.values(), of_ops[-1]]:
            yield from ((block, at) for at in (block.start + 9, block.end - 1))


@pytest.fixture(scope="module")
def trace(rankscope, tmp_path_factory):
    return Trace(rankscope, tmp_path_factory.mktemp("trace"))


def test_a_flipped_bit_costs_its_block(trace):
    for block, at in trace.places():
        assert trace.lost_rows(trace.data[:at] + bytes([trace.data[at] ^ 4]) + trace.data[at + 1 :]) == block.count


def test_a_byte_cut_out_costs_its_block(trace):
    for block, at in trace.places():
        assert trace.lost_rows(trace.data[:at] + trace.data[at + 1 :]) == block.count


def test_a_file_cut_short_keeps_all_whole_blocks(trace):
    for block, at in trace.places():
        if block.type >= rsc.OPS:
            assert trace.lost_rows(trace.data[:at]) == sum(later.count for later in trace.blocks if later.end > at)


def test_damage_reaches_the_verdict_and_blames_nobody(rankscope, trace):
    for block, at in trace.places():
        if block.type >= rsc.OPS:
            trace.path.write_bytes(trace.data[:at] + trace.data[at + 1 :])
            answer = rankscope.why(trace.folder)
            assert answer["culprits"] == [] and any(trace.path.name in note for note in answer["coverage"]["notes"])
