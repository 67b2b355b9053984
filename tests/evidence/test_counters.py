"""GPUs, ports and cgroups are stand-ins here: tests/shims/special/fake_nvml.c and tests/support/sysfs.py."""

import re
import shutil
from pathlib import Path

import pytest
from support import sysfs
from support.builds import TSAN
from support.script import Script

GPU = "0000:19:00.0"
MIB = 1 << 20


@pytest.fixture
def root(tmp_path):
    return tmp_path / "sys"


@pytest.fixture
def start(watch, plugin_build, tmp_path, root):
    """Starts a rank that does one operation, waits, and does another."""

    def start(driver=None, build=plugin_build, awaited=(), **settings):
        script = Script()
        if driver is not None:
            script.line("library", shutil.copy(build.driver("fake_vendor.so"), tmp_path / driver))
        if driver == "libcuda.so.1":
            if not build.driver("fake_nvml.so").exists():
                pytest.skip("needs NVIDIA's nvml.h")
            nvml = shutil.copy(build.driver("fake_nvml.so"), tmp_path / "libnvidia-ml.so.1")
            if awaited:
                script.line("library", nvml)
        script.init()
        script.kernel(script.coll(0))
        script.line("await", *awaited)
        script.kernel(script.coll(1))
        script.finalize()
        settings = {"RANKSCOPE_SYSFS": root, "LD_LIBRARY_PATH": tmp_path, "FAKE_DEVICE": 1} | settings
        return watch(script.spawn(build, tmp_path, env=settings))

    return start


def test_a_hot_gpu_shows_its_levels_and_only_its_new_errors(start):
    rank = start("libcuda.so.1", FAKE_NVML="hot")
    rank.expect(GPU, gpu_ecc_errors=[0, 2])
    assert rank.finish() == []
    levels = {"clock_mhz": 705, "max_clock_mhz": 1980, "temperature_c": 91, "throttle_reasons": 0x48, "pcie_lanes": 4}
    levels |= {"lost": 0, "remap_failed": 1, "pcie_replays": 0, "nvlink_errors": 0}
    assert {f"gpu_{name}": [value] for name, value in levels.items()}.items() <= rank.counters(GPU).items()
    first, second = [counter for counter in rank.records("counter") if counter["metric"] == "gpu_ecc_errors"][:2]
    assert second["start_ns"] == first["end_ns"] and second["end_ns"] - second["start_ns"] >= 5e9


@pytest.mark.parametrize(("trouble", "expected"), [("xid", {"gpu_xid": [79]}), ("lost", {"gpu_lost": [1]})])
def test_a_failed_gpu_is_recorded_only_by_its_own_rank(start, tmp_path, trouble, expected):
    rank = start("libcuda.so.1", FAKE_NVML=trouble)
    rank.expect(GPU, **expected)
    assert rank.finish() == []
    shutil.rmtree(rank.trace)
    other = start("libcuda.so.1", FAKE_NVML=trouble, FAKE_DEVICE=0)
    other.expect("0000:18:00.0", gpu_lost=[0], gpu_nvlink_errors=[0])
    assert other.finish() == [] and "gpu_xid" not in other.counters("0000:18:00.0") and not other.counters(GPU)


def test_a_gpu_that_nvml_cannot_open_costs_one_warning(start):
    rank = start("libcuda.so.1", FAKE_NVML="absent")
    assert f"NVML cannot open the GPU at {GPU}" in rank.process.stderr.readline()
    assert (rank.finish(), rank.counters(GPU)) == ([], {})


def test_a_driver_call_that_never_returns_stops_nothing_else(start, root):
    sysfs.infiniband(root, "mlx5_0")
    cgroup = sysfs.write(root / "fs/cgroup", {"memory.events": "oom_kill 0"})
    rank = start("libcuda.so.1", FAKE_NVML="stuck")
    assert rank.process.stdout.readline() == "stuck\n"
    rank.expect("mlx5_0:1", port_up=[1])
    rank.expect(None, oom_kills=[0])
    sysfs.write(cgroup, {"memory.events": "oom_kill 1"})
    rank.expect(None, oom_kills=[0, 1])
    assert rank.finish() == []
    assert (len(rank.records("op")), len(rank.records("exit")), rank.counters(GPU)) == (2, 1, {})


@pytest.mark.parametrize(("trouble", "output"), [("slow", "free\n"), ("stuck", "stuck\nlocked\n")])
def test_a_fork_waits_for_a_driver_call_but_not_for_ever(start, trouble, output):
    rank = start("libcuda.so.1", awaited=["fork_during_call"], FAKE_NVML=trouble, PLAY_FREE_CLOCK=1)
    assert (rank.process.communicate(timeout=60)[0], rank.process.returncode) == (output, 0)


@pytest.mark.parametrize("ecc_file", ["umc_err_count", "aca_umc"])
def test_an_amd_gpu_is_read_from_its_files(start, root, ecc_file):
    folder = sysfs.amdgpu(root, "0000:1a:00.0", ecc_file)
    rank = start("libamdhip64.so.7", FAKE_DEVICE=2)
    rank.expect("0000:1A:00.0", gpu_max_clock_mhz=[2100], gpu_temperature_c=[61], gpu_pcie_replays=[0])
    sysfs.write(folder, {"hwmon/hwmon7/freq1_input": 800_000_000, f"ras/{ecc_file}": "ue: 103\nce: 9"})
    rank.expect("0000:1A:00.0", gpu_clock_mhz=[2100, 800], gpu_ecc_errors=[0, 3], gpu_lost=[0], gpu_pcie_lanes=[16])
    assert rank.finish() == []


def test_an_amd_gpu_that_reads_as_all_ones_is_lost(start, root):
    sysfs.write(sysfs.amdgpu(root, GPU, "aca_umc"), {"current_link_width": 63})
    rank = start("libamdhip64.so.7")
    rank.expect(GPU, gpu_lost=[1])
    assert (rank.finish(), rank.counters(GPU)) == ([], {"gpu_lost": [1]})


def test_ports_of_every_kind_show_what_changed_during_the_job(start, root):
    worn, down, removed, spare = (sysfs.infiniband(root, f"mlx5_{number}") for number in range(4))
    roce, efa = sysfs.roce(root, "mlx5_bond_0"), sysfs.efa(root, "rdmap79s0")
    sysfs.write(spare, {"state": "1: DOWN"})
    rank = start()
    for device in ("mlx5_0", "mlx5_1", "mlx5_2", "mlx5_bond_0", "rdmap79s0"):
        rank.expect(f"{device}:1", port_timeouts=[0])
    sysfs.write(worn, {"counters/symbol_error": 130, "counters/port_rcv_errors": 104, "rate": "100 Gb/sec (1X NDR)"})
    sysfs.write(down, {"state": "1: DOWN", "counters/link_downed": 101})
    shutil.rmtree(removed.parents[1])
    sysfs.write(roce, {"hw_counters/packet_seq_err": 150, "hw_counters/local_ack_timeout_err": 102})
    sysfs.write(efa, {"hw_counters/rx_drops": 107, "hw_counters/unresponsive_remote_events": 101})
    rank.expect("mlx5_0:1", port_up=[1], port_link_errors=[0, 34], port_rate_mbps=[400_000, 100_000])
    rank.expect("mlx5_1:1", port_up=[1, 0], port_link_downs=[0, 1])
    rank.expect("mlx5_2:1", port_up=[1, 0])
    rank.expect("mlx5_bond_0:1", port_retransmissions=[0, 50], port_timeouts=[0, 2])
    rank.expect("rdmap79s0:1", port_drops=[0, 7], port_timeouts=[0, 1])
    assert rank.finish() == []
    assert rank.counters("mlx5_3:1") == {} and "port_link_errors" not in rank.counters("mlx5_bond_0:1")


def cgroup_2(count):
    pressure = f"some avg10=0.00 avg60=0.00 avg300=0.00 total={count * 2}\nfull avg10=0.00 total={count}"
    return {
        "cpu.stat": f"usage_usec 9\nnr_throttled 1\nthrottled_usec {count * 3}",
        "memory.events": f"low 0\nhigh 0\nmax 9\noom 7\noom_kill {count}\noom_group_kill 0",
        "memory.current": count * MIB,
        "memory.max": 64 * MIB,
        "io.pressure": pressure,
    }


def cgroup_1(count):
    return {
        "cpu/cpu.stat": f"nr_periods 9\nnr_throttled 1\nthrottled_time {count * 3000}",
        "memory/memory.oom_control": f"oom_kill_disable 0\nunder_oom 0\noom_kill {count}",
        "memory/memory.usage_in_bytes": count * MIB,
        "memory/memory.limit_in_bytes": 64 * MIB,
    }


@pytest.mark.parametrize(("files", "line"), [(cgroup_1, r"\d+:memory:"), (cgroup_2, "0::")], ids=["1", "2"])
def test_the_cgroup_shows_throttling_and_oom_kills(start, root, files, line):
    if not re.search(f"^{line}", Path("/proc/self/cgroup").read_text(), re.MULTILINE):
        pytest.skip("this process is in no cgroup of that version")
    sysfs.write(root / "fs/cgroup", files(5))
    rank = start()
    rank.expect(None, oom_kills=[0], memory_limit_mib=[64])
    sysfs.write(root / "fs/cgroup", files(6))
    pressure = {"io_pressure_ns": [0, 2000]} if files is cgroup_2 else {}
    rank.expect(None, oom_kills=[0, 1], cpu_throttled_ns=[0, 3000], memory_mib=[5, 6], **pressure)
    assert rank.finish() == [] and {"cpu_ns", "run_queue_ns", "major_faults"} <= set(rank.counters())


@pytest.mark.parametrize(("wanted", "parts"), [("gpu", {GPU}), ("host,net", {None, "mlx5_0:1"})])
def test_each_source_can_be_left_out(start, root, wanted, parts):
    sysfs.infiniband(root, "mlx5_0")
    rank = start("libcuda.so.1", RANKSCOPE_EVIDENCE=wanted)
    rank.wait_for("counter", lambda counters: {counter.get("part") for counter in counters} >= parts)
    rank.wait_for_heartbeats(2)
    assert rank.finish() == [] and {counter.get("part") for counter in rank.records("counter")} == parts


def test_the_sources_do_not_race(start, root):
    sysfs.infiniband(root, "mlx5_0")
    rank = start("libcuda.so.1", TSAN, FAKE_NVML="xid")
    rank.expect(GPU, gpu_xid=[79])
    rank.expect("mlx5_0:1", port_up=[1])
    assert rank.finish() == []
