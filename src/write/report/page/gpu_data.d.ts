// The GPUs' time, as `stats --json` has it.

interface GpuSplit {
    compute_ns: number;
    exposed_comm_ns: number;
    idle_ns: number;
    hidden_comm_ns: number;
    idle_data_loading_ns: number;
    idle_garbage_collection_ns: number;
    idle_optimizer_ns: number;
    idle_annotated_ns: number;
    idle_unannotated_ns: number;
    idle_short_gaps_ns: number;
}

interface GpuStep extends GpuSplit {
    step: number;
    ranks: number;
}

interface GpuRank extends GpuSplit {
    id: number;
    steps: GpuStep[];
}

/** Sums over the ranks. */
interface GpuTime extends GpuSplit {
    summary: string;
    ranks: number;
    collectives: GpuCollective[];
    idle_during: IdleActivity[];
}

interface GpuCollective {
    op: string;
    comm_name: string | null;
    comm_size: number | null;
    bytes: number | null;
    time_ns: number;
    exposed_ns: number;
    wait_ns: number | null;
    busbw_gbs: number | null;
    call: string | null;
}

interface IdleActivity {
    name: string;
    idle_ns: number;
}
