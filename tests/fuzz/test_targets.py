"""Each fuzz target on its seeds, and on changed ones that are the same every time."""

import subprocess

import pytest
from support import builds
from support.fuzz_seeds import TARGETS, write_seeds

CHANGED_INPUTS = {"json": 2000, "control": 5000, "settings": 5000, "secrets": 5000, "callbacks": 20}
USUAL_CHANGED_INPUTS = 120


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks_it(rankscope, tmp_path, target):
    count = CHANGED_INPUTS.get(target, USUAL_CHANGED_INPUTS)
    seeds = write_seeds(rankscope, target, tmp_path / "seeds")
    result = subprocess.run(
        [rankscope.driver("fuzz_seeded"), target, str(count), tmp_path / "last", *seeds],
        capture_output=True,
        env=builds.environment(TMPDIR=tmp_path),
        timeout=300,
    )
    assert result.returncode == 0, f"on {tmp_path / 'last'}:\n{result.stderr[-6000:].decode(errors='replace')}"
