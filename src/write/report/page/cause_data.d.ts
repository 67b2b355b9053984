// What flame.c and counters.c write, and a finding's cause.

interface Report {
    flame: Flame | null;
    counters: Counters | null;
}

interface Finding {
    cause: { kind: string; summary: string | null; frames: Frame[] };
    action: string;
}

interface Frame {
    file: string | null;
    line: number | null;
    function: string;
}

/** Counts of samples. */
interface Sampled {
    own: number;
    peers: number;
}

interface Flame extends Sampled {
    /** Null for ranks that take turns. */
    rank: number | null;
    /** The commonest, each with its innermost frame first. */
    stacks: (Sampled & { frames: string[] })[];
}

interface Counters {
    rank: number;
    from_ns: number;
    bin_ns: number;
    series: CounterSeries[];
}

interface CounterSeries {
    metric: string;
    part: string | null;
    /** An amount is for each second. */
    is_amount: boolean;
    own: (number | null)[];
    peers: (number | null)[];
}
