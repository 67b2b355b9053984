"""The report in a real browser."""

import json
import re

import pytest
from support.records import MS
from support.report_page import CONTROL, SHIFT, Page
from support.simulator import simulate
from support.stuck_jobs import Job

TIMELINE = "#timeline canvas"
MARKUP = "</script><img src=x onerror=alert(1)><!--\"'&amp;"


def shown_time(page):
    number, unit = re.search(r"([\d.]+) (\S+) shown", page.text("#timeline .count")).groups()
    return float(number) * {"s": 1e9, "ms": 1e6, "µs": 1e3}[unit]


def check_zoom_filter_and_sort(page, rank):
    before = shown_time(page)
    picture = page.picture("#timeline")
    page.click('[aria-label="Zoom in"]')
    assert shown_time(page) == pytest.approx(before / 2, rel=0.01)
    assert page.picture("#timeline") != picture

    page.click("#tables th button", "Rank")
    ascending = [int(text) for text in page.column("Ranks", "Rank")]
    assert ascending == list(range(len(ascending)))
    page.click("#tables th button", "Rank")
    descending = [int(text) for text in page.column("Ranks", "Rank")]
    assert descending == sorted(descending, reverse=True) != ascending

    page.click("#tables th button", "Rank")
    page.click(f'#tables [data-rank="{rank}"]')
    assert page.chosen() == str(rank)
    assert f"rank {rank} and those" in page.text("#timeline .count")
    assert len(page.column("Ranks", "Rank")) < len(ascending)


def test_a_late_rank(visit, late_report, rankscope, late_job):
    page = visit(late_report)
    answer = rankscope.why(late_job)
    assert page.text("h1") == answer["summary"]
    assert page.each("section", "e.id") == ["verdict", "heat", "steps", "timeline", "bandwidth", "tables", "coverage"]
    assert len(page.texts(".chain li")) == len(answer["findings"][0]["chain"]) > 0
    assert set(page.texts("#verdict .culprit")) == {"rank 11"}
    assert page.column("Ranks", "Rank")[0] == "11"
    before, after = re.search(r"([\d.]+) ms before the onset and ([\d.]+) ms after", page.text("#steps .lead")).groups()
    assert float(after) > 1.1 * float(before)
    assert "no link matrix" in page.text("#coverage")
    check_zoom_filter_and_sort(page, 5)


def test_a_hang(show, tmp_path):
    simulate(tmp_path / "job", format="rsc", pipeline=2, data=4, steps=12, fault="never_enqueued", culprit=3)
    page = show(tmp_path / "job")
    assert page.each("section", "e.id")[:3] == ["verdict", "waits", "timeline"]
    assert "rank 3" in page.text("#waits .layer:last-child .cause")
    assert "Never called it" in page.text("#waits")
    assert "Never finished" in page.text("#timeline .legend")
    check_zoom_filter_and_sort(page, 5)


def test_the_real_eight_gpus(show, traces):
    page = show(traces / "nvidia-8rank-nanogpt")
    assert "637 recorded" in page.text("#coverage")
    assert "all_gather, 8 ranks" in page.text("#bandwidth .legend")
    assert page.column("Ranks", "Rank")[0] == "1"
    check_zoom_filter_and_sort(page, 5)


@pytest.mark.parametrize(
    "name", ["hang-nccl-gpu-error-a", "inspector-straggler", "nvidia-2of128-sampled", "nvidia-world-size-1"]
)
def test_what_a_source_cannot_show_is_explained(show, traces, name):
    page = show(traces / name)
    words = {"heat": "heat map", "steps": "step times", "bandwidth": "bandwidth", "links": "link matrix"}
    for section, word in words.items():
        assert (page.texts(f"#{section}") == []) == (f"no {word}," in page.text("#coverage"))
    assert not re.search(r"\b(NaN|undefined|null|Infinity)\b", page.text("body"))


def test_a_hang_that_spreads_is_drawn_as_a_path(show, tmp_path):
    job = Job(4, pair=[2, 3]).train().stick([2], comm="pair").stick([0, 1]).end()
    page = show(job.write(tmp_path))
    first, second, cause = page.texts("#waits .layer")
    assert "on world" in first and "on pair" in second and "rank 3" in cause


def test_a_mismatch_shows_each_call(show, tmp_path):
    job = Job(4).train().stick([0, 1, 3]).stick([2], bytes=8192).end()
    parties = show(job.write(tmp_path)).texts("#waits .cause .party")
    assert ["4,096 B" in parties[0], "8,192 B" in parties[1], "rank 2" in parties[1]] == [True] * 3


def test_each_finding_has_its_evidence_and_timeline(show, tmp_path):
    job = Job(4)
    for _ in range(60):
        job.call([0, 2, 3], took=4 * MS).now -= 7 * MS
        job.call([1], took=MS)
    page = show(job.stick([0, 1, 2]).end().write(tmp_path))
    assert page.text("h1").startswith("Rank 3 never called")
    page.click("#verdict summary")
    assert "Rank 1 holds the others up" in page.text("#verdict details")
    assert "Evidence" in page.text("#verdict details")
    page.click("#timeline .switcher button", "Late rank (1) at its worst")
    page.mouse("mouseMoved", **page.point(TIMELINE, across=0.05, down=0.2))
    page.settle()
    assert page.text(".tooltip") == "rank 1 on gpu-00"


def test_a_slow_link(show, tmp_path):
    truth = simulate(tmp_path / "job", format="rsc", data=16, steps=20, links=True, fault="slow_link")
    page = show(tmp_path / "job")
    assert page.each("section", "e.id")[1] == "links"
    slowest = [page.column("Links", title)[0].split()[0] for title in ("Sender", "Receiver", "Of usual")]
    assert slowest == [str(truth["sender"]), str(truth["receiver"]), "slow"]
    matrix = page.picture("#links")
    page.click("#links .chip")
    assert len(page.column("Links", "Sender")) == 2
    assert page.picture("#links") != matrix


def test_clicking_the_heat_map_filters_the_rest(visit, late_report):
    page = visit(late_report)
    pictures = [page.picture(name) for name in ("#heat", "#timeline", "#bandwidth")]
    page.click("#heat canvas", across=0.8, down=0.68)
    assert page.chosen() == "11"
    assert "behind its peers" in page.text(".tooltip")
    assert all(page.picture(name) not in pictures for name in ("#heat", "#timeline", "#bandwidth"))
    assert set(page.column("Ranks", "Host")) == {"gpu-001"}
    page.click("#tables .switcher button", "Communicators")
    assert 1 < len(page.column("Communicators", "Members")) <= 5
    page.click('[aria-label="Show all ranks"]')
    assert [page.picture(name) for name in ("#heat", "#timeline", "#bandwidth")] == pictures


def test_the_pointer_zooms_and_pans(visit, late_report):
    page = visit(late_report)
    before = shown_time(page)
    point = page.point(TIMELINE)
    page.mouse("mouseWheel", deltaX=0, deltaY=-400, modifiers=CONTROL, **point)
    page.settle()
    assert shown_time(page) == pytest.approx(before / 4, rel=0.01)
    picture = page.picture("#timeline")
    page.drag(point, 200)
    assert page.picture("#timeline") != picture
    assert page.chosen() == ""
    page.click('[aria-label="Reset the zoom"]')
    assert shown_time(page) == before


def test_the_keyboard_is_enough(visit, late_report):
    page = visit(late_report)
    page.tab_to("#heat canvas")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.text(".tooltip").startswith("rank 2 on gpu-000")
    page.press("Enter")
    assert page.chosen() == "2"
    page.press("Escape")
    assert page.chosen() == ""

    page.tab_to(TIMELINE)
    page.press("ArrowRight", "ArrowRight")
    assert re.match(r"\w+ #\d+ on rank 11\s", page.text(".tooltip"))
    before = shown_time(page)
    page.press("+", "+", "-")
    assert shown_time(page) == pytest.approx(before / 2, rel=0.01)
    picture = page.picture("#timeline")
    page.press("ArrowRight", modifiers=SHIFT)
    assert page.picture("#timeline") != picture

    page.tab_to("#tables th button")
    page.press("Enter")
    assert page.each("#tables th", "e.ariaSort")[0] == "ascending"
    page.press("/", "1", "2")
    assert "rank 12 and its host" in page.text("#tables .count")


def test_light_and_dark(visit, late_report):
    def look(page):
        return page.each("body", "getComputedStyle(e).backgroundColor"), page.picture("#heat")

    light = look(visit(late_report))
    page = visit(late_report, scheme="dark")
    assert all(dark != bright for dark, bright in zip(look(page), light))
    page.click(".theme")
    assert look(page) == light


def test_a_phone_does_not_scroll_sideways(visit, late_report):
    assert visit(late_report, width=390).each("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_markup_in_names_stays_text(show, tmp_path):
    job = Job(4).train().stick([0, 1, 2], stack=MARKUP).end()
    for record in job.records:
        record |= {"host": f"host{MARKUP}\u202e", "comm_name": f"comm{MARKUP}"}
    page = show("--title", f"title{MARKUP}", job.write(tmp_path))
    assert f"comm{MARKUP}" in page.text("h1")
    assert f"comm{MARKUP}" in page.text("#waits")
    assert page.column("Ranks", "Host")[0] == f"host{MARKUP}\ufffd"
    assert page.text(".job") == f"title{MARKUP}"
    page.mouse("mouseMoved", **page.point(TIMELINE, across=0.05))
    page.settle()
    assert f"host{MARKUP}" in page.text(".tooltip")
    assert page.texts("img") == []
    assert len(page.texts("script")) == 2


def test_without_scripts_the_verdict_is_there_as_text(browser, rankscope, tmp_path):
    job = Job(2, **{"<b>": [0, 1]}).train().stick([0], comm="<b>").end()
    rankscope("report", "-o", tmp_path / "report.html", job.write(tmp_path))
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    try:
        browser.open((tmp_path / "report.html").as_uri())
        text = browser.evaluate("document.body.innerText")
    finally:
        browser.call("Emulation.setScriptExecutionDisabled", value=False)
    assert "Rank 1 never called all_reduce #8 on <b>." in text


def test_the_policy_stops_any_other_script(browser, late_report, tmp_path):
    tampered = tmp_path / "tampered.html"
    tampered.write_text(late_report.read_text().replace("</body>", "<script>window.ran = true</script></body>"))
    page = Page(browser, tampered)
    assert "Content Security Policy" in json.dumps(page.complaints())
    assert browser.evaluate("window.ran") is None


def test_a_clock_with_no_date_is_not_shown_as_1970(show, late_job, rankscope, tmp_path):
    ops = rankscope.records(late_job)
    first_ns = min(op["enqueue_ns"] for op in ops)
    times = ("enqueue_ns", "start_ns", "end_ns")
    shifted = [op | {key: op[key] - first_ns + 10**12 for key in times} for op in ops]
    (tmp_path / "job.ndjson").write_text("".join(json.dumps(op) + "\n" for op in shifted))
    text = show(tmp_path / "job.ndjson").text("main")
    assert "into the records" in text and "1970" not in text and "UTC" not in text


def test_a_stack_opens_on_the_programs_own_frames(show, traces):
    page = show(traces / "hang-gloo-absent-rank")
    assert page.text(".stack > pre").startswith("job-location/job.py:52")
    assert page.text(".stack summary").endswith("inside libraries")


def test_a_job_whose_middle_is_one_long_operation_has_a_timeline(show, traces):
    assert show(traces / "nvidia-2rank-llama-coalesced").texts("#timeline h2") == ["Timeline"]
