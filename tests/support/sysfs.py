"""Stand-ins for the folders that drivers keep in sysfs, with the kernel's names and formats."""

from __future__ import annotations

from pathlib import Path

INFINIBAND_COUNTERS = (
    "link_downed symbol_error link_error_recovery port_rcv_errors port_xmit_discards port_xmit_wait port_xmit_data"
)
MLX5_COUNTERS = "local_ack_timeout_err packet_seq_err out_of_sequence rnr_nak_retry_err"
EFA_COUNTERS = "rx_drops retrans_pkts retrans_timeout_events unresponsive_remote_events impaired_remote_conn_events"
# Every counter begins here, as on a host that has had other jobs.
OLD_COUNT = 100


def write(folder: Path, files: dict[str, object]) -> Path:
    """In place, and never empty meanwhile, since the plugin keeps some files open."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
        with open(folder / name, "r+") as file:
            file.write(f"{content}\n")
            file.truncate()
    return folder


def counters(folder: str, names: str, content: object = OLD_COUNT) -> dict[str, object]:
    return {f"{folder}/{name}": content for name in names.split()}


def port(root: Path, device: str, files: dict[str, object]) -> Path:
    return write(root / "class/infiniband" / device / "ports/1", {"state": "4: ACTIVE"} | files)


def infiniband(root: Path, device: str) -> Path:
    files = counters("counters", INFINIBAND_COUNTERS) | counters("hw_counters", MLX5_COUNTERS)
    return port(root, device, files | {"rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"})


def roce(root: Path, device: str) -> Path:
    """A virtual function, which has only some of the counters."""
    files = counters("counters", INFINIBAND_COUNTERS, "N/A (no PMA)") | counters("hw_counters", MLX5_COUNTERS)
    return port(root, device, files | {"rate": "200 Gb/sec (4X HDR)", "link_layer": "Ethernet"})


def efa(root: Path, device: str) -> Path:
    files = counters("hw_counters", EFA_COUNTERS)
    return port(root, device, files | {"rate": "100 Gb/sec (4X EDR)", "link_layer": "Unknown"})


def amdgpu(root: Path, address: str, ecc_file: str) -> Path:
    files: dict[str, object] = {
        "current_link_width": 16,
        "pcie_replay_count": OLD_COUNT,
        "pp_dpm_sclk": "S: 94Mhz\n0: 500Mhz\n1: 2100Mhz *",
        f"ras/{ecc_file}": f"ue: {OLD_COUNT}\nce: 5",
        "hwmon/hwmon7/freq1_input": 2_100_000_000,
        "hwmon/hwmon7/temp2_input": 61_000,
    }
    return write(root / "bus/pci/devices" / address, files)
