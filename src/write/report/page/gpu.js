// Where the GPUs' time went: by rank and step, and the communication and host activities that cost the most.

/**
 * A bar's parts, in order. Hidden communication is drawn as the part of compute that it runs behind.
 * @type {[swatch: string, label: string, nsOf: (split: GpuSplit) => number][]}
 */
const GPU_PARTS = [
    ["gpu-compute", "Compute", (split) => split.compute_ns - split.hidden_comm_ns],
    ["gpu-hidden", "Compute with hidden communication", (split) => split.hidden_comm_ns],
    ["gpu-exposed", "Exposed communication", (split) => split.exposed_comm_ns],
    ["gpu-idle", "Idle", (split) => split.idle_ns],
];

/** @type {[key: keyof GpuSplit, label: string][]} */
const IDLE_PARTS = [
    ["idle_data_loading_ns", "data loading"],
    ["idle_garbage_collection_ns", "garbage collection"],
    ["idle_optimizer_ns", "the optimizer"],
    ["idle_annotated_ns", "other annotated code"],
    ["idle_unannotated_ns", "code with no annotation"],
    ["idle_short_gaps_ns", "short gaps between kernels"],
];
const UNNAMED_IDLE_PARTS = IDLE_PARTS.slice(-2);

/** @param {GpuSplit} split */
function gpuSpan(split) {
    return split.compute_ns + split.exposed_comm_ns + split.idle_ns;
}

/** @param {GpuSplit} split */
function gpuBar(split) {
    const parts = GPU_PARTS.map(([swatch, label, nsOf]) => {
        const share = nsOf(split) / gpuSpan(split);
        const part = el("i", { class: swatch, title: `${label}: ${showPercent(share)}` });
        part.style.width = `${100 * share}%`;
        return part;
    });
    return el("span", "gpu-bar", ...parts);
}

/** @param {GpuSplit} split */
function longestIdlePart(split) {
    const [key, label] = IDLE_PARTS.reduce((most, part) => (split[part[0]] > split[most[0]] ? part : most));
    return split[key] > 0 ? label : null;
}

/**
 * @template {GpuSplit} Row
 * @param {string} name
 * @param {Column<Row>} subject
 * @param {(row: Row) => number} rankCount that a row sums
 */
function splitTable(name, subject, rankCount) {
    /** @type {[title: string, key: keyof GpuSplit][]} */
    const shares = [
        ["Compute", "compute_ns"],
        ["Exposed", "exposed_comm_ns"],
        ["Idle", "idle_ns"],
        ["Hidden", "hidden_comm_ns"],
    ];
    /** @type {Column<Row>[]} */
    const columns = [
        subject,
        { title: "Split", value: (row) => row.compute_ns / gpuSpan(row), cell: gpuBar },
        { title: "GPU time", value: (row) => gpuSpan(row) / rankCount(row), show: showDuration },
        ...shares.map(([title, key]) => ({
            title,
            value: (/** @type {Row} */ row) => row[key] / gpuSpan(row),
            show: showPercent,
        })),
        { title: "Idle most in", value: longestIdlePart },
    ];
    return new Table(name, columns, 0, false);
}

/** @param {View} view */
function gpuRankTable(view) {
    const { ranks } = view.report.gpu;
    /** @type {Column<GpuRank>} */
    const subject = { title: "Rank", value: ({ id }) => id, cell: ({ id }) => view.chip(id, showRankNumber(id)) };
    const table = splitTable("GPU time by rank", subject, () => 1);
    view.follow(() => table.show(ranks.filter(({ id }) => view.chosen === null || id === view.chosen)));
    return table.element;
}

/** @param {View} view */
function gpuStepTable(view) {
    const { ranks, steps } = view.report.gpu;
    /** @type {Column<GpuStep>} */
    const subject = { title: "Step", value: ({ step }) => step };
    const table = splitTable("GPU time by step", subject, (row) => row.ranks);
    view.follow(() => {
        const own = ranks.find(({ id }) => id === view.chosen);
        const isKnown = own !== undefined && own.steps.length > 0;
        table.show(isKnown ? own.steps : steps, isKnown ? `rank ${showRankNumber(own.id)}` : "the mean of all ranks");
    });
    return steps.length > 0 && table.element;
}

/**
 * @template Row
 * @param {GpuTime} gpu
 * @param {string} title
 * @param {string} swatch
 * @param {(row: Row) => number} nsOf
 * @returns {Column<Row>[]}
 */
function costColumns(gpu, title, swatch, nsOf) {
    return [
        { title, value: (row) => nsOf(row) / gpu.ranks, show: showDuration, hint: "The mean of all ranks" },
        {
            title: "Share",
            value: (row) => nsOf(row) / gpuSpan(gpu),
            show: showPercent,
            cell: (row) => meter(nsOf(row) / gpuSpan(gpu), swatch),
            hint: "Of all GPU time",
        },
    ];
}

/** @param {GpuTime} gpu */
function exposedTable(gpu) {
    /** @type {Column<GpuCollective>[]} */
    const columns = [
        { title: "Communication", value: ({ op }) => op },
        { title: "Group", value: ({ comm_name }) => comm_name },
        { title: "Members", value: ({ comm_size }) => comm_size, show: showCount },
        { title: "Size", value: ({ bytes }) => bytes, show: showBytes },
        ...costColumns(gpu, "Exposed", "gpu-exposed", (/** @type {GpuCollective} */ row) => row.exposed_ns),
        {
            title: "Waiting",
            value: ({ wait_ns, time_ns }) => (wait_ns === null ? null : wait_ns / time_ns),
            show: showPercent,
            hint: "The share of its time, exposed or not, spent waiting for other ranks",
        },
        { title: "Bus GB/s", value: ({ busbw_gbs }) => busbw_gbs, show: showNumber, hint: "Without known waiting" },
        { title: "Called in", value: ({ call }) => call },
    ];
    const table = tableOf("Exposed communication", columns, gpu.collectives, "Exposed");
    table.show(gpu.collectives, "the costliest, over all ranks");
    return gpu.collectives.length > 0 && table.element;
}

/** @param {GpuTime} gpu */
function idleTable(gpu) {
    const unnamed = UNNAMED_IDLE_PARTS.map(([key, name]) => ({ name, idle_ns: gpu[key] }));
    const rows = [...gpu.idle_during, ...unnamed].filter(({ idle_ns }) => idle_ns > 0);
    /** @type {Column<IdleActivity>[]} */
    const columns = [
        { title: "GPU idle during", value: ({ name }) => name },
        ...costColumns(gpu, "Idle", "gpu-idle", (/** @type {IdleActivity} */ row) => row.idle_ns),
    ];
    const table = tableOf("Idle time", columns, rows, "Idle");
    table.show(rows, "the longest, over all ranks");
    return rows.length > 0 && table.element;
}

/** @param {View} view */
function gpuSection(view) {
    const { gpu } = view.report.diagnosis;
    if (gpu === undefined) {
        return null;
    }
    const parts = legend(GPU_PARTS.map(([swatch, label]) => [swatch, label]));
    return section(
        "gpu",
        "GPU time",
        `${gpu.summary}. Communication is exposed while no other kernel runs.`,
        el("div", "controls", parts),
        gpuRankTable(view),
        gpuStepTable(view),
        exposedTable(gpu),
        idleTable(gpu)
    );
}
