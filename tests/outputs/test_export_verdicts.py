"""An export gives the verdict that its input gives, however it was cut."""

import pytest
from support.kineto import save_all
from support.profiles import training
from support.simulator import simulate
from support.stuck_jobs import Job, outcome

FORMATS = ["ndjson", "rsc"]


@pytest.fixture(scope="module")
def hung(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hung")
    simulate(folder, format="rsc", tensor=2, data=2, steps=10, fault="never_enqueued", culprit=1)
    return folder


@pytest.fixture
def export(rankscope, tmp_path):
    def to(name, output_format, *arguments):
        rankscope("export", "--format", output_format, "-o", tmp_path / name, *arguments)
        return tmp_path / name

    return to


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_rank_that_was_left_out_is_not_dead(rankscope, export, hung, output_format):
    answer = rankscope.why(export("some", output_format, "--ranks", "0,2-3", hung))
    assert answer == rankscope.why("--ranks", "0,2-3", hung)
    assert answer["culprits"] == []


def test_each_file_of_a_folder_says_that_ranks_were_left_out(rankscope, export, hung):
    folder = export("some", "rsc", "--ranks", "0,3", hung)
    (folder / "rank0.rsc").unlink()
    assert rankscope.records(folder, kind="selection") == [{"type": "selection", "text": "0,3"}]


@pytest.mark.parametrize("name", ["hang-gloo-absent-rank", "hang-nccl-gpu-error-a", "gloo-4rank-subgroups-p2p"])
@pytest.mark.parametrize("selection", [[], ["--ranks", "0,2-3"]], ids=["all", "some"])
def test_rsc_keeps_all_that_ndjson_keeps(rankscope, export, traces, name, selection):
    copy = export("copy", "rsc", *selection, traces / name)
    assert rankscope.records(copy, kind=None) == rankscope.records(*selection, traces / name, kind=None)
    assert outcome(rankscope.why(copy)) == outcome(rankscope.why(*selection, traces / name))


def test_rsc_keeps_doubts(rankscope, export, tmp_path):
    path = Job(2).train().end(0).write(tmp_path)
    path.write_text(path.read_text() + "{broken\n" + path.read_text().splitlines()[-1])
    doubt = rankscope.why(path)["coverage"]["notes"][0]
    assert "job.ndjson" in doubt and doubt in rankscope.why(export("copy", "rsc", path))["coverage"]["notes"]


@pytest.mark.parametrize("output_format", FORMATS)
def test_asking_for_a_rank_that_was_left_out_does_not_make_it_dead(rankscope, export, hung, output_format):
    some = export("some", output_format, "--ranks", "0,2-3", hung)
    assert rankscope.why("--ranks", "0-3", some) == rankscope.why(some)
    assert "none of the 3 ranks" in rankscope("why", "--ranks", "1", some, status=1).stderr


@pytest.mark.parametrize("output_format", FORMATS)
def test_exports_of_different_ranks_add_up(rankscope, export, hung, output_format):
    parts = [export(ranks, output_format, "--ranks", ranks, hung) for ranks in ("0,2", "3", "1")]
    assert rankscope.why(*parts[:2]) == rankscope.why("--ranks", "0,2-3", hung)
    assert rankscope.why(*parts) == rankscope.why(hung)


@pytest.mark.parametrize("output_format", FORMATS)
def test_compute_is_kept_on_request(rankscope, export, tmp_path, output_format):
    traces = save_all(training(), tmp_path)
    copy = export("copy", output_format, "--compute", traces)
    assert rankscope.why(copy)["gpu"]["compute_ns"] == rankscope.why(traces)["gpu"]["compute_ns"] > 0
