"""The report's section on the GPUs' time, in a real browser."""

import pytest
from support.kineto import save_all
from support.profiles import LOADER, training

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_ranks_steps_and_causes(show, tmp_path):
    page = show(save_all(training(call=MARKUP), tmp_path / "job"))
    assert page.text("#gpu .lead").startswith("53% compute, 21% exposed communication")
    assert page.column("GPU time by rank", "Exposed") == ["32%", "11%"]
    assert page.column("GPU time by step", "Step") == ["5", "6", "7"]
    assert page.column("Exposed communication", "Called in") == [MARKUP]
    assert page.column("Exposed communication", "Waiting") == ["60%"]
    assert LOADER in page.column("Idle time", "GPU idle during")

    assert page.column("GPU time by step", "Exposed")[1] == "20%"
    page.click('#gpu [data-rank="0"]')
    assert page.column("GPU time by rank", "Rank") == ["0"]
    assert page.column("GPU time by step", "Exposed")[1] == "30%"
    widths = page.each('[aria-label="GPU time by step"] tr:nth-child(2) .gpu-bar i', "e.getBoundingClientRect().width")
    assert [width / sum(widths) for width in widths] == pytest.approx([0.4, 0.1, 0.3, 0.2], abs=0.005)


def test_one_gpu_without_communication(show, tmp_path):
    page = show(save_all(training(communicates=False)[:1], tmp_path / "job"))
    assert page.each("#gpu table", "e.ariaLabel") == ["GPU time by rank", "GPU time by step", "Idle time"]
