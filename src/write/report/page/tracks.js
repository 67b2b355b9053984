// Unpacks an excerpt into a track for each rank, with overlapping operations in separate subrows.

/**
 * Times count from the excerpt's moment. An unknown number is negative.
 * @typedef {object} Op
 * @property {number} start
 * @property {number} end
 * @property {number} wait
 * @property {Shape} shape
 * @property {number} bytes
 * @property {number} seq
 * @property {number} last the rank that came last
 * @property {number} subrow
 */

/** @typedef {{rank: number, ops: Op[], gaps: number[][], subrows: number}} Track */

const NUMBERS_PER_OP = 7;
const MAX_SUBROWS = 3;
/** Operations that follow each other may seem to overlap by this many ticks, through rounding. */
const OVERLAP_SLACK = 20;

/**
 * @param {Excerpt} excerpt
 * @returns {Track[]}
 */
function unpackTracks(excerpt) {
    /** @param {number} ticks */
    const timeOf = (ticks) => excerpt.first_ns - excerpt.at_ns + ticks * excerpt.tick_ns;
    return excerpt.rows.map((row) => {
        const ops = [];
        for (let at = 0, ticks = 0; at < row.ops.length; at += NUMBERS_PER_OP) {
            const [advance, length, wait, place, bytes, seq, last] = row.ops.slice(at, at + NUMBERS_PER_OP);
            const shape = excerpt.shapes[place];
            ticks += advance;
            const end = isUnfinished(shape) ? Infinity : timeOf(ticks + length);
            ops.push({ start: timeOf(ticks), end, wait: wait * excerpt.tick_ns, shape, bytes, seq, last, subrow: 0 });
        }
        const subrows = assignSubrows(
            ops.filter((op) => !isQueued(op.shape)),
            OVERLAP_SLACK * excerpt.tick_ns
        );
        return { rank: row.rank, ops, gaps: row.gaps.map((gap) => gap.map(timeOf)), subrows };
    });
}

/** @param {Shape} shape */
function isUnfinished([, , state]) {
    return state !== "done";
}

/** @param {Shape} shape */
function isQueued([, , state]) {
    return state === "enqueued";
}

/**
 * Each communicator keeps to one subrow, the busiest in the first. Gives the number of subrows.
 * @param {Op[]} ops
 * @param {number} slack
 */
function assignSubrows(ops, slack) {
    /** @type {Op[][]} */
    const subrows = [[]];
    const comms = [...groupBy(ops, ({ shape: [, comm] }) => comm).values()].sort((a, b) => b.length - a.length);
    for (const own of comms) {
        const free = subrows.findIndex((taken) => !anyOverlap(taken, own, slack));
        const subrow = free >= 0 ? free : Math.min(subrows.length, MAX_SUBROWS - 1);
        own.forEach((op) => (op.subrow = subrow));
        subrows[subrow] = [...(subrows[subrow] ?? []), ...own].sort((a, b) => a.start - b.start);
    }
    return subrows.length;
}

/**
 * Both lists are in order of start.
 * @param {Op[]} some
 * @param {Op[]} others
 * @param {number} slack
 */
function anyOverlap(some, others, slack) {
    for (let i = 0, j = 0; i < some.length && j < others.length; ) {
        if (some[i].end <= others[j].start + slack) {
            i++;
        } else if (others[j].end <= some[i].start + slack) {
            j++;
        } else {
            return true;
        }
    }
    return false;
}

/**
 * A rank's track, then those of the ranks that it waited for or kept waiting.
 * @param {Track[]} tracks
 * @param {Track} own
 */
function tracksRound(tracks, own) {
    const awaited = new Set(own.ops.map((op) => op.last));
    const partners = tracks.filter(({ rank, ops }) => awaited.has(rank) || ops.some((op) => op.last === own.rank));
    return [own, ...partners.filter((track) => track !== own)];
}
