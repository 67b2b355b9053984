// Quantities as people read them, in the same words as the command prints.

const NOTHING = "–";
const MAX_RANGES_SHOWN = 4;
/** @type {[unit: number, name: string][]} */
const TIME_UNITS = [
    [3600e9, "h"],
    [60e9, "min"],
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
    [1, "ns"],
];
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const counts = new Intl.NumberFormat("en-US");
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} value */
function showCount(value) {
    return counts.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function showCounted(count, noun) {
    return `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number | null} value */
function showNumber(value) {
    if (value === null || !Number.isFinite(value)) {
        return NOTHING;
    }
    return Math.abs(value) >= 100 ? showCount(Math.round(value)) : String(Number(value.toPrecision(3)));
}

/** @param {number} ns */
function timeUnit(ns) {
    return TIME_UNITS.find(([unit]) => Math.abs(ns) >= unit) ?? TIME_UNITS[TIME_UNITS.length - 1];
}

/** @param {number} ns */
function showDuration(ns) {
    const [unit, name] = timeUnit(ns);
    return !Number.isFinite(ns) ? NOTHING : ns === 0 ? "0" : `${showNumber(ns / unit)} ${name}`;
}

/** @param {number} bytes */
function showBytes(bytes) {
    const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, BYTE_UNITS.length - 1);
    return Number.isFinite(bytes) ? `${showNumber(bytes / 1024 ** power)} ${BYTE_UNITS[power]}` : NOTHING;
}

/** @param {number} share */
function showPercent(share) {
    return Number.isFinite(share) ? `${Number((100 * share).toFixed(share < 0.1 ? 1 : 0))}%` : NOTHING;
}

/**
 * "2025-12-25 03:14:07 UTC"
 * @param {number} unixNs
 */
function showDate(unixNs) {
    return new Date(unixNs / 1e6).toISOString().replace("T", " ").replace(/\..*/, " UTC");
}

/** @param {number} unixNs */
function showTimeOfDay(unixNs) {
    return showDate(unixNs).replace(/^\S+ /, "");
}

/** @param {number} id */
function showRankNumber(id) {
    return id < 0 ? "?" : String(id);
}

/**
 * "rank 2" or "ranks 0–3, 8 +12"
 * @param {number[]} ranks
 */
function showRanks(ranks, mostRanges = MAX_RANGES_SHOWN) {
    /** @type {number[][]} */
    const runs = [];
    for (const rank of [...ranks].sort((a, b) => a - b)) {
        const run = runs[runs.length - 1];
        if (run !== undefined && run[run.length - 1] === rank - 1) {
            run.push(rank);
        } else {
            runs.push([rank]);
        }
    }
    const shown = runs
        .slice(0, mostRanges)
        .map((run) => (run.length > 1 ? `${run[0]}–${run[run.length - 1]}` : run[0]));
    const more = runs.slice(mostRanges).flat().length;
    return `rank${ranks.length > 1 ? "s" : ""} ${shown.join(", ")}${more > 0 ? ` +${showCount(more)}` : ""}`;
}

/**
 * @param {string} op
 * @param {number | null} seq
 */
function showCall(op, seq) {
    return seq === null || seq < 0 ? op : `${op} #${seq}`;
}

/**
 * "late_rank" as "Late rank".
 * @param {string} name
 */
function showName(name) {
    return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** @param {string} phrase */
function showSentence(phrase) {
    const begun = /^[a-z]+ /.test(phrase) ? phrase.charAt(0).toUpperCase() + phrase.slice(1) : phrase;
    return begun.endsWith(".") ? begun : `${begun}.`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
    return Math.max(least, Math.min(value, most));
}

/** @param {number[]} values */
function largest(values) {
    return values.reduce((most, value) => Math.max(most, value), -Infinity);
}
