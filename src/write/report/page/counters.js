// A small chart for each of the culprit's counters that moves, beside its peers' median.

const COUNTER_HEIGHT = 64;
const COUNTER_AXIS_WIDTH = 52;
/** Of a second. On a smaller scale, noise would look like a spike. */
const LEAST_TIME_SCALE_NS = 1e8;

/** @type {Record<string, string | undefined>} */
const COUNTER_TITLES = {
    cpu_ns: "On a CPU",
    run_queue_ns: "Waiting for a CPU",
    cpu_throttled_ns: "Held by the CPU quota",
    cpu_pressure_ns: "CPU pressure",
    memory_pressure_ns: "Memory pressure",
    io_pressure_ns: "I/O pressure",
    memory_mib: "Memory in use, MiB",
    gpu_clock_mhz: "GPU clock, MHz",
    gpu_temperature_c: "GPU temperature, °C",
};

/** @param {CounterSeries} series */
function counterTitle({ metric, part, is_amount }) {
    const name = COUNTER_TITLES[metric] ?? showName(metric.replace("gpu", "GPU")) + (is_amount ? " a second" : "");
    return part === null ? name : `${name}, ${part}`;
}

/**
 * @param {View} view
 * @param {Pen} pen
 * @param {Counters} counters
 * @param {CounterSeries} series
 */
function drawCounter(view, pen, { rank, from_ns, bin_ns }, { metric, own, peers }) {
    const plot = { left: COUNTER_AXIS_WIDTH, top: LINE_HEIGHT + 2, width: pen.width - COUNTER_AXIS_WIDTH - 8, height: COUNTER_HEIGHT };
    const toNs = from_ns + bin_ns * own.length;
    const leastScale = metric.endsWith("_ns") ? LEAST_TIME_SCALE_NS : 0;
    const most = largest([leastScale, ...[...own, ...peers].map((value) => value ?? 0)]) || 1;
    /** @param {number | null} value */
    const show = (value) => (value !== null && metric.endsWith("_ns") ? showPercent(value / 1e9) : showNumber(value));
    /** @param {number} ns */
    const xOf = (ns) => plot.left + ((ns - from_ns) / (toNs - from_ns)) * plot.width;
    /** @param {(number | null)[]} values */
    const points = (values) =>
        values.flatMap((value, bin) =>
            value === null ? [] : [[xOf(from_ns + (bin + 0.5) * bin_ns), plot.top + plot.height * (1 - value / most)]]
        );
    pen.begin(plot.top + plot.height + AXIS_HEIGHT);
    pen.valueAxis(plot, most, [0, most].map((value) => [value, show(value)]));
    pen.timeAxis(plot, from_ns, toNs, false);
    pen.line(pen.colour("faint"), points(peers), 2);
    pen.line(pen.colour("culprit"), points(own), 2);
    const [onset] = view.onsets();
    if (onset !== undefined && onset.ns >= from_ns && onset.ns <= toNs) {
        pen.flag(plot, xOf(onset.ns), "Onset");
    }
    return own.map((value, bin) => ({
        x: xOf(from_ns + bin * bin_ns),
        y: plot.top,
        width: plot.width / own.length,
        height: plot.height,
        describe: () => [`Rank ${rank}: ${show(value)}`, `Its peers: ${show(peers[bin])}`, view.moment(from_ns + bin * bin_ns)],
    }));
}

/** @param {View} view */
function counterCharts(view) {
    const { counters } = view.report;
    if (counters === null || counters.series.length === 0) {
        return false;
    }
    const charts = counters.series.map((series) => {
        const chart = new Chart(view, counterTitle(series), (pen) => drawCounter(view, pen, counters, series));
        return el("div", "", el("h3", "", counterTitle(series)), chart.element);
    });
    return el(
        "div",
        "evidence",
        el("div", "counters", ...charts),
        legend([
            ["counter-own", `Rank ${counters.rank}`],
            ["counter-peers", "The median of its peers"],
        ])
    );
}
