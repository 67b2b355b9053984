"""A few tuning seeds of every fault. `make bench ONLY=scorecard` runs the whole examination."""

import re
import subprocess

from support import builds


def test_the_analysis_answers_simulated_jobs_and_beats_the_last_arriver():
    command = [builds.RELEASE.folder / "bench" / "scorecard", "--jobs", "2", "--failures"]
    card = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def row(title):
        (line,) = [line for line in card.splitlines() if line.startswith(f"| {title} ")]
        return [float(number) for number in re.findall(r"\| +([\d.]+)", line)]

    jobs, exact, kind, precision, _, _, last_arriver_precision, _ = row("all")
    assert jobs == 50 and min(exact, kind) >= 96, card
    assert precision > 1.5 * last_arriver_precision, card
    assert row("A rank is named")[0] == 0 and row("A late rank is taken")[0] == 0, card
    for claim in ("The same answer with clocks", "The same answer with ranks", "`links` names"):
        assert row(claim)[-1] == 100, card
