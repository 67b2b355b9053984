"""The report of 1,024 ranks and 10 million operations: its size, its cost beside `why`, and how fast it responds.

The job is simulated, with one late rank, and is also written at a quarter of the length to show that neither memory
nor the page grows with it. The page is opened in headless Chromium with no GPU. A response is the CPU time of the
browser's main thread from an action until the next frame has been painted, the median of several; it stands beside
the same for a frame in which nothing changed.
"""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import harness

sys.path.append(str(harness.ROOT / "tests"))
from support.chromium import Chromium  # noqa: E402

FOLDER = harness.SCRATCH / "report"
SHAPE = "--tensor 8 --pipeline 4 --data 32 --microbatches 4 --fault late_device --culprit 617"
STEPS = (32, 128)
SLOW = 10
SIZE_LIMIT_MB = 5
REPEATS = 7
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
ACTIONS = {
    "nothing": "",
    "filter to a rank, or back": "document.querySelector('#verdict .chip').click()",
    "zoom the timeline": "document.querySelector(`[aria-label='Zoom ${turn % 2 ? 'out' : 'in'}']`).click()",
    "sort 1,024 ranks": "document.querySelectorAll('#tables th button')[turn].click()",
    "switch the heat map": "document.querySelector('#heat .switcher [aria-pressed=false]').click()",
    "light or dark": "document.querySelector('.theme').click()",
}


def simulate(steps: int) -> tuple[Path, int]:
    job = FOLDER / f"job{steps}"
    options = f"{SHAPE} --steps {steps} --onset {steps // 3} --format rsc".split()
    truth = subprocess.check_output([str(harness.BUILD / "tests" / "simulate"), *options, "-o", str(job)])
    return job, int(json.loads(truth)["ops"])


def measure_writing(steps: int, page: Path) -> list[str]:
    job, ops = simulate(steps)
    why = harness.measure([harness.RANKSCOPE, "why", job], runs=2, ok=[SLOW])
    report = harness.measure([harness.RANKSCOPE, "report", "-o", page, job], runs=2)
    shutil.rmtree(job)
    size_mb = page.stat().st_size / 1e6
    return [
        f"{ops:,}",
        f"{size_mb:.2f} ({'under' if size_mb < SIZE_LIMIT_MB else 'OVER'} {SIZE_LIMIT_MB})",
        f"{report.cpu_s:.2f}",
        f"{report.cpu_s / why.cpu_s:.1f}x",
        f"{report.peak_mib:.0f}",
        f"{report.peak_mib / why.peak_mib:.2f}x",
    ]


def measure_responses(page: Path) -> list[list[str]]:
    with Chromium(FOLDER / "profile") as browser:

        def busy_ms() -> float:
            browser.evaluate(PAINTED)
            metrics = browser.call("Performance.getMetrics")["metrics"]
            return 1000 * float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

        def response_ms(action: str, turn: int) -> float:
            before = busy_ms()
            browser.evaluate(f"{{ const turn = {turn}; {action} }}")
            return busy_ms() - before

        browser.call("Performance.enable", timeDomain="threadTicks")
        browser.open(page.as_uri())
        rows = [["open the page", f"{busy_ms():.0f}"]]
        if "Rank 617" not in browser.evaluate("document.querySelector('h1').innerText"):
            raise RuntimeError("the page does not name the late rank")
        for name, action in ACTIONS.items():
            rows.append([name, f"{statistics.median(response_ms(action, turn) for turn in range(REPEATS)):.0f}"])
    return rows


def run(options: harness.Options) -> None:
    if shutil.which("chromium") is None:
        raise harness.Unavailable("needs chromium")
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    page = FOLDER / "report.html"
    header = ["operations", "page, MB", "CPU, s", "against `why`", "peak, MiB", "against `why`"]
    harness.print_table("Writing the report of 1,024 ranks", header, [measure_writing(steps, page) for steps in STEPS])
    harness.print_table("Using the larger report", ["action", "CPU, ms"], measure_responses(page))
    shutil.rmtree(FOLDER, ignore_errors=True)
