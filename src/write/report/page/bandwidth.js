// Bus bandwidth against size, with a line for each operation.

/** @typedef {{op: string, rank: number | null, bytes: number, gbs: number, ops: number}} BandwidthPoint */

const BANDWIDTH_HEIGHT = 220;
/** Each line has a sign of its own, so that colour is never the only difference. */
const SERIES_SIGNS = ["●", "■", "▲", "◆", "▼", "✚"];
/** @type {[gbs: number, name: string][]} */
const RATE_UNITS = [
    [1e3, "TB/s"],
    [1, "GB/s"],
    [1e-3, "MB/s"],
    [1e-6, "kB/s"],
    [1e-9, "B/s"],
];
const MARK_RADIUS = 7;
const FADED = 0.25;
/** A line across a wider gap in size would suggest measurements that were never made. */
const WIDEST_JOINED_RATIO = 16;

/**
 * @param {Report} report
 * @param {number | null} wanted
 * @returns {BandwidthPoint[]}
 */
function bandwidthPoints(report, wanted) {
    return report.sizes
        .filter(([rank]) => rank === wanted)
        .map(([rank, op, , sums, members]) => ({
            op: members === null ? op : `${op}, ${showCounted(members, "rank")}`,
            rank,
            usage: usageOf(sums),
        }))
        .filter(({ usage }) => usage.busGbs > 0)
        .map(({ op, rank, usage }) => ({ op, rank, bytes: usage.meanBytes, gbs: usage.busGbs, ops: usage.ops }))
        .sort((a, b) => a.bytes - b.bytes);
}

/** @param {number} index */
function seriesStyle(index) {
    const count = SERIES_SIGNS.length;
    return { colour: `series-${index % count}`, sign: SERIES_SIGNS[(index + Math.floor(index / count)) % count] };
}

/**
 * @param {Pen} pen
 * @param {Plot} plot
 * @param {number[]} sizes
 * @returns {(bytes: number) => number}
 */
function drawSizeAxis(pen, plot, sizes) {
    const least = Math.floor(-largest(sizes.map((bytes) => -Math.log2(bytes)))) - 0.5;
    const most = Math.ceil(Math.log2(largest(sizes))) + 0.5;
    const stride = Math.ceil(((most - least) * TICK_SPACING) / Math.max(plot.width, TICK_SPACING));
    /** @param {number} bytes */
    const xOf = (bytes) => plot.left + ((Math.log2(bytes) - least) / (most - least)) * plot.width;
    for (let power = Math.ceil(least / stride) * stride; power < most; power += stride) {
        pen.text(showBytes(2 ** power), xOf(2 ** power), plot.top + plot.height + 15, { align: "center" });
    }
    return xOf;
}

/** @param {BandwidthPoint} point */
function describeBandwidth({ op, rank, bytes, gbs, ops }) {
    const scope = rank === null ? "all ranks" : `rank ${showRankNumber(rank)}`;
    return [op, `${showNumber(gbs)} GB/s at ${showBytes(bytes)}`, `${showCounted(ops, "operation")} on ${scope}`];
}

/**
 * @param {Pen} pen
 * @param {string[]} names of the series
 * @param {BandwidthPoint[][]} layers of which all but the last are faded
 */
function drawBandwidth(pen, names, layers) {
    const all = layers.flat();
    const plot = { left: VALUE_AXIS_WIDTH, top: 8, width: pen.width - VALUE_AXIS_WIDTH - 8, height: BANDWIDTH_HEIGHT };
    const most = HEADROOM * largest(all.map(({ gbs }) => gbs));
    pen.begin(plot.top + plot.height + AXIS_HEIGHT);
    const [unit, name] = RATE_UNITS.find(([gbs]) => most >= 2 * gbs) ?? RATE_UNITS[RATE_UNITS.length - 1];
    pen.valueAxis(
        plot,
        most,
        roundTicks(0, most / unit, VALUE_TICKS).map((tick) => [tick * unit, tick === 0 ? "0" : `${tick} ${name}`])
    );
    const xOf = drawSizeAxis(
        pen,
        plot,
        all.map(({ bytes }) => bytes)
    );
    /** @param {BandwidthPoint} point */
    const placeOf = ({ bytes, gbs }) => [xOf(bytes), plot.top + plot.height * (1 - gbs / most)];
    return layers.flatMap((layer, index) => {
        pen.context.globalAlpha = index === layers.length - 1 ? 1 : FADED;
        return drawSeries(pen, names, layer, placeOf);
    });
}

/**
 * A point that would hide another is moved to just beside it.
 * @param {Pen} pen
 * @param {string[]} names
 * @param {BandwidthPoint[]} layer
 * @param {(point: BandwidthPoint) => number[]} placeOf
 */
function drawSeries(pen, names, layer, placeOf) {
    /** @type {Mark[]} */
    const marks = [];
    const size = 2 * MARK_RADIUS;
    for (const [op, points] of groupBy(layer, (point) => point.op)) {
        const { colour, sign } = seriesStyle(names.indexOf(op));
        points.forEach((point, index) => {
            const [middle, y] = placeOf(point).map((at) => at - MARK_RADIUS);
            const x = marks.reduce(
                (free, mark) =>
                    Math.hypot(mark.x - free, mark.y - y) < MARK_RADIUS / 2 ? mark.x + MARK_RADIUS + 2 : free,
                middle
            );
            if (index > 0 && point.bytes <= WIDEST_JOINED_RATIO * points[index - 1].bytes) {
                pen.line(pen.colour(colour), [placeOf(points[index - 1]), placeOf(point)], 1.5);
            }
            pen.text(sign, x + MARK_RADIUS, y + MARK_RADIUS, { align: "center", colour, size });
            marks.push({ x, y, width: size, height: size, describe: () => describeBandwidth(point) });
        });
    }
    return marks;
}

/** @param {View} view */
function bandwidthSection(view) {
    const ofJob = bandwidthPoints(view.report, null);
    if (ofJob.length === 0) {
        return view.omit(
            "There is no bandwidth, because no operation has a size, a duration and a known number of members."
        );
    }
    const names = [...new Set(ofJob.map(({ op }) => op))].sort(naturalOrder);
    const caption = el("span", "count");
    const chart = new Chart(view, "Bus bandwidth against size", (pen) => {
        const ofRank = view.chosen === null ? [] : bandwidthPoints(view.report, view.chosen);
        const name = view.chosen === null ? null : `rank ${showRankNumber(view.chosen)}`;
        const absent = name === null ? "" : `; the page has no such figures for ${name}`;
        fill(caption, ofRank.length > 0 ? `Solid for ${name}, and faint for all ranks` : `All ranks${absent}`);
        return drawBandwidth(pen, names, ofRank.length > 0 ? [ofJob, ofRank] : [ofJob]);
    });
    const keys = names.map((name, index) =>
        el("span", "", el("b", seriesStyle(index).colour, seriesStyle(index).sign), name)
    );
    return section(
        "bandwidth",
        "Bandwidth",
        "Bus bandwidth, as nccl-tests defines it, against size. Waiting is left out where it is known.",
        el("div", "controls", caption, el("div", "legend", ...keys)),
        chart.element
    );
}
