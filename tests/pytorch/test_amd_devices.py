"""roctracer's node ids become GPU numbers."""

import pytest
from support.kineto import Trace, save_all


def amd_job(folder, ids, listed=0, hosts=None, launch="hipExtLaunchKernel"):
    ranks = []
    for rank, device in enumerate(ids):
        host = hosts and hosts[rank]
        ranks.append(Trace(rank, len(ids), device, host_name=host, deviceProperties=[{"id": n} for n in range(listed)]))
        ranks[-1].collective("allreduce", 100, 5, launch=launch, Seq=1)
    return save_all(ranks, folder / "traces")


def devices(rankscope, *arguments):
    return [rank["device"] for rank in rankscope.stats(*arguments)["ranks"]]


@pytest.mark.parametrize("cpu_nodes", [0, 1, 2, 4])
@pytest.mark.parametrize(("used", "listed"), [(8, 8), (4, 8), (4, 0), (4, 1)])
def test_the_offset_is_worked_out(rankscope, tmp_path, cpu_nodes, used, listed):
    assert devices(rankscope, amd_job(tmp_path, range(cpu_nodes, cpu_nodes + used), listed)) == list(range(used))


def test_a_full_host_needs_no_order(rankscope, tmp_path):
    assert devices(rankscope, amd_job(tmp_path, [5, 3, 2, 4], listed=4)) == [3, 1, 0, 2]


def test_each_host_has_its_own_offset(rankscope, tmp_path):
    assert devices(rankscope, amd_job(tmp_path, [1, 2, 4, 5], listed=2, hosts="aabb")) == [0, 1, 0, 1]


def test_nvidia_ids_are_left_alone(rankscope, tmp_path):
    assert devices(rankscope, amd_job(tmp_path, [2, 3], launch="cudaLaunchKernel")) == [2, 3]


def test_one_trace_is_ambiguous_until_told(rankscope, tmp_path):
    job = amd_job(tmp_path, [3], listed=4)
    assert devices(rankscope, job) == [3]
    assert "ambiguous" in rankscope("export", job).stderr
    assert devices(rankscope, "--device-offset", 2, job) == [1]
    for node, simd_count in enumerate([0, 416, 416, 416]):
        (tmp_path / f"kfd/nodes/{node}").mkdir(parents=True)
        (tmp_path / f"kfd/nodes/{node}/properties").write_text(f"cpu_cores_count 0\nsimd_count {simd_count}\n")
    assert devices(rankscope, "--kfd-topology", tmp_path / "kfd", job) == [2]


def test_the_raw_id_is_kept(rankscope, tmp_path):
    records = rankscope.records(amd_job(tmp_path, [2, 3]), kind=None)
    assert [record["raw_device"] for record in records if "raw_device" in record] == [2, 3]
