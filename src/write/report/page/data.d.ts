// The data that the C files in the folder above write into the page. Times count from `job.origin_ns`, but for those
// in `diagnosis`, which is the output of `why --json`. A rank that has no number is known by a negative one.

interface Report {
    job: Job;
    diagnosis: Diagnosis;
    /** Each finding's stack, from its innermost frame outside libraries. */
    user_stacks: (string | null)[];
    /** Why the pace could not be judged. */
    unjudged: string | null;
    notes: { doubt: boolean; text: string }[];
    cost: Heat | null;
    waiting: Heat | null;
    steps: StepPoint[];
    ranks: Rank[];
    comm_count: number;
    comms: Comm[];
    sizes: SizeSums[];
    gpu: { steps: GpuStep[]; ranks: GpuRank[] };
    link_count: number;
    links: Link[];
    blocked_ops: BlockedOp[];
    excerpts: Excerpt[];
}

interface Job {
    title: string;
    source: string | null;
    library: string | null;
    gpu: string | null;
    version: string;
    origin_ns: number | null;
    is_dated: boolean;
    length_ns: number;
    skew_ns: number;
    hang_after_ns: number;
    min_loss: number;
}

interface Diagnosis {
    verdict: string;
    culprits: number[];
    suspects: number[];
    slowdown: number | null;
    steps: { source: "marks" | "inferred" } | null;
    summary: string;
    advice: string | null;
    coverage: { ranks_seen: number; ranks_expected: number; dropped: number; ops: number; span_ns: number };
    findings: Finding[];
    gpu?: GpuTime;
}

interface Finding {
    kind: string;
    ranks: number[];
    hosts: string[];
    lost_ns: number | null;
    summary: string;
    evidence: { stuck_ranks?: number };
    ranks_are_culprits: boolean;
    onset_ns: number | null;
    gpus: { rank: number; host: string | null; device: number | null; pci: string | null; uuid: string | null }[];
    chain: ChainLink[];
    reasons: string[];
    quotes: Quote[];
    stack: string | null;
    advice: string | null;
}

/** A line of a log. */
interface Quote {
    file: string;
    line: number | null;
    rank: number | null;
    text: string | null;
}

interface ChainLink {
    rank: number | null;
    waiters: number;
    waits_for: number | null;
    comm: string | null;
    op: string;
    seq: number | null;
    wait_ns: number | null;
}

interface Heat {
    first_ns: number;
    column_ns: number;
    columns: number;
    /** Thousandths of a column's time, with a row for each of `ranks`. */
    cells: number[];
}

/** A long job's steps come several to a point. */
type StepPoint = [start_ns: number, mean_ns: number, longest_ns: number, steps: number];

type Sums = [
    ops: number,
    unfinished: number,
    bytes: number,
    time_ns: number,
    wait_ns: number,
    bus_bytes: number,
    transfer_ns: number,
    longest_ns: number,
];

interface Rank {
    id: number;
    host: string | null;
    device: number | null;
    role: number;
    dropped: number;
    sums: Sums;
}

interface Comm {
    label: string;
    size: number;
    members: number[];
    sums: Sums;
}

/** Operations whose sizes are within a factor of two. A null rank stands for the whole job. */
type SizeSums = [rank: number | null, op: string, sizeIsKnown: boolean, sums: Sums, members: number | null];

type Link = [
    sender: number,
    receiver: number,
    byKernel: boolean,
    bytes: number,
    gbs: number | null,
    relative: number | null,
    isSlow: boolean,
];

/** An operation that ranks are stuck in. */
interface BlockedOp {
    op: string;
    seq: number | null;
    comm: string;
    disputed: boolean;
    parties: Party[];
}

interface Party {
    state: "waiting" | "absent" | "queued" | "finished" | "left_out" | "unknown";
    call: string | null;
    count: number;
    ranks: number[];
}

interface Excerpt {
    finding: number | null;
    kind: "stall" | "worst" | "middle" | "onset";
    first_ns: number;
    last_ns: number;
    at_ns: number;
    step_ns: number;
    tick_ns: number;
    /**
     * Seven numbers for each operation: its start after the one before, its length and its waiting, in ticks; its place
     * in `shapes`; its bytes; its sequence number; and the rank that came last. -1 is unknown. Gaps are in ticks too.
     */
    rows: { rank: number; ops: number[]; gaps: [from: number, to: number][] }[];
    shapes: Shape[];
}

type Shape = [op: string, comm: string | null, state: string];
