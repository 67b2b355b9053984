"""The report's cause, flame graphs and counters, in a real browser."""

from support.builds import DATA
from support.evidence import LOADING, ON_GPU, SlowJob, late, python
from support.records import MS
from support.report_page import data_of

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_the_cause_and_the_flame_graphs(show, tmp_path):
    page = show(late(python(f"/job/a.py:106 in {MARKUP}", *LOADING.frames[1:])).write(tmp_path / "job"))
    assert page.each("section", "e.id")[:2] == ["verdict", "cause"]
    assert page.texts(".cause strong, .cause code") == ["Data loading", "fix_program"]
    assert page.text(".cause pre").startswith(f"/job/a.py:106 in {MARKUP}\n")
    page.tab_to(".flame-own canvas")
    page.press("ArrowDown", "ArrowDown", "ArrowDown")
    assert page.texts(".tooltip div") == [f"a.py:106 in {MARKUP}", "Rank 2: 37% of samples. Its peers: 0%"]
    assert page.picture(".flame-own") != page.picture(".flame-peers")


def test_counters_round_the_onset(show, tmp_path):
    job = SlowJob(lambda rank, step: [(ON_GPU, 60 * MS)] * (rank == 2 and step >= 40), steps=80, on_device=True)
    job.level("gpu_clock_mhz", 1980).level("gpu_pcie_lanes", 16).share("cpu_ns", 0.5, r2=0.75)
    onset = min(r["enqueue_ns"] for r in job.records if r.get("seq") == 40)
    for record in job.records:
        if record.get("metric") == "gpu_clock_mhz" and record["rank"] == 2 and record["end_ns"] > onset - 100 * MS:
            record["value"] = 1200
    page = show(job.write(tmp_path / "job"))
    assert page.text(".cause strong") == "GPU throttled"
    assert page.texts(".counters h3") == ["On a CPU", "GPU clock, MHz"]
    cpu, clock = data_of(tmp_path / "report.html")["counters"]["series"]
    assert (clock["own"][0], clock["own"][-1], set(clock["peers"])) == (1980, 1200, {1980})
    page.tab_to(".counters canvas")
    page.press("ArrowRight", "ArrowRight", "ArrowRight")
    assert page.texts(".tooltip div")[:2] == ["Rank 2: 75%", "Its peers: 50%"]
    assert len(cpu["own"]) == len(clock["own"])


def test_no_section_without_evidence(visit, late_report):
    assert "cause" not in visit(late_report).each("section", "e.id")


def test_a_log_s_lines_are_quoted_and_its_crash_has_no_onset(rankscope, show):
    case = DATA / "cases/logs/torchrun-exception"
    quotes = rankscope.why(case)["findings"][0]["quotes"]
    page = show(case)
    assert quotes and all(quote["text"] in page.text(".quotes pre") for quote in quotes)
    assert "The start" not in page.text(".figures")


def test_a_log_s_operations_get_no_made_up_timeline(show):
    assert show(DATA / "cases/logs/xid-79-in-dmesg").each("section", "e.id") == [
        "verdict",
        "cause",
        "waits",
        "tables",
        "coverage",
    ]


def test_a_stall_s_timeline_opens_on_a_call_that_is_stuck(show):
    """The last step ends well before the next collective is called."""
    page = show(DATA / "format-1-recorder")
    page.tab_to("#timeline canvas")
    page.press("ArrowDown", "ArrowDown", *["ArrowRight"] * 3)
    assert page.texts(".tooltip div")[:2] == ["all_reduce #12 on rank 0", "Aborted before it finished"]


def test_a_suspect_is_shown_and_not_blamed(show):
    page = show(DATA / "cases/pytorch/no-new-group-a")
    assert page.texts(".figures .chip") == ["rank 2"] and page.texts(".chip.culprit") == []
