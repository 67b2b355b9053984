import pytest
from support.chromium import Chromium
from support.report_page import Page
from support.simulator import simulate


@pytest.fixture(scope="session")
def late_job(tmp_path_factory):
    """Sixteen ranks on two hosts, of which rank 11 turns late after 20 of 60 steps."""
    folder = tmp_path_factory.mktemp("late") / "job"
    simulate(folder, format="rsc", tensor=2, pipeline=2, data=4, steps=60, fault="late_device", culprit=11, onset=20)
    return folder


@pytest.fixture(scope="session")
def late_report(rankscope, late_job):
    path = late_job.parent / "late.html"
    rankscope("report", "-o", path, late_job)
    return path


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("profile")) as chromium:
        yield chromium


@pytest.fixture
def visit(browser):
    """Opens a report. No test may leave a message in the console or cause a request."""
    pages = []

    def open_page(path, **options):
        assert pages == [] or pages[-1].complaints() == []
        pages.append(Page(browser, path, **options))
        return pages[-1]

    yield open_page
    assert pages[-1].complaints() == []


@pytest.fixture
def show(rankscope, visit, tmp_path):
    """Writes the report of some input, and opens it."""

    def show_report(*arguments):
        rankscope("report", "-o", tmp_path / "report.html", *arguments)
        return visit(tmp_path / "report.html")

    return show_report
