// The sums by rank, by operation and by communicator.

/**
 * @template Row
 * @param {(row: Row) => Sums} sumsOf
 * @returns {Column<Row>[]}
 */
function usageColumns(sumsOf) {
    /** @param {Row} row */
    const of = (row) => usageOf(sumsOf(row));
    /** @param {Row} row */
    const waiting = (row) => of(row).waitNs / of(row).timeNs;
    return [
        { title: "Operations", value: (row) => of(row).ops, show: showCount },
        { title: "Unfinished", value: (row) => of(row).unfinished, show: showCount },
        {
            title: "Time",
            value: (row) => of(row).timeNs || null,
            show: showDuration,
            hint: "Summed over operations and ranks",
        },
        { title: "Longest", value: (row) => of(row).longestNs || null, show: showDuration },
        {
            title: "Waiting",
            value: waiting,
            show: showPercent,
            cell: (row) => meter(waiting(row), "waiting"),
            hint: "The share of that time spent waiting for other ranks",
        },
        { title: "Bus GB/s", value: (row) => of(row).busGbs, show: showNumber, hint: "Without the waiting" },
    ];
}

/**
 * Leaves out the columns that no row has anything to say in.
 * @template Row
 * @param {string} name
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} sortedBy a title
 */
function tableOf(name, columns, rows, sortedBy) {
    const telling = columns.filter((column, index) => index === 0 || rows.some((row) => column.value(row)));
    const place = telling.findIndex(({ title }) => title === sortedBy);
    return new Table(name, telling, Math.max(place, 0), place >= 0);
}

/** @param {View} view */
function rankTable(view) {
    const { ranks, cost, diagnosis } = view.report;
    const costs = new Map(
        ranks.map((rank, slot) => {
            const cells = cost?.cells.slice(slot * cost.columns, (slot + 1) * cost.columns) ?? [];
            return [rank, (cells.reduce((sum, cell) => sum + cell, 0) / PER_MILLE) * (cost?.column_ns ?? 0)];
        })
    );
    const blamed = diagnosis.findings.filter((finding) => finding.ranks_are_culprits).reverse();
    const blame = new Map(blamed.flatMap((finding) => finding.ranks.map((id) => [id, showName(finding.kind)])));
    /** @type {Column<Rank>[]} */
    const columns = [
        { title: "Rank", value: ({ id }) => id, cell: ({ id }) => view.chip(id, showRankNumber(id)) },
        { title: "Finding", value: ({ id }) => blame.get(id) ?? null },
        { title: "Host", value: ({ host }) => host },
        { title: "GPU", value: ({ device }) => (device === null ? null : String(device)) },
        { title: "Role", value: ({ role }) => role, hint: "Ranks with the same role do the same work" },
        {
            title: "Behind peers",
            value: (rank) => costs.get(rank) ?? null,
            show: showDuration,
            hint: "The sum of its row in the heat map",
        },
        ...usageColumns((/** @type {Rank} */ rank) => rank.sums),
        { title: "Dropped", value: ({ dropped }) => dropped, show: showCount },
    ];
    const table = tableOf(
        "Ranks",
        columns,
        ranks,
        blame.size === 0 || view.trouble === "late_rank" ? "Behind peers" : "Finding"
    );
    view.follow(() => {
        const own = ranks.find(({ id }) => id === view.chosen);
        const rows = ranks.filter(
            (rank) => view.chosen === null || rank === own || (rank.host !== null && rank.host === own?.host)
        );
        table.show(rows, view.chosen === null ? "" : `rank ${showRankNumber(view.chosen)} and its host`);
    });
    return table.element;
}

/** @param {View} view */
function operationTable(view) {
    const { sizes } = view.report;
    /** @type {Column<SizeSums>[]} */
    const columns = [
        { title: "Operation", value: ([, op]) => op },
        { title: "Members", value: ([, , , , members]) => members, show: showCount },
        {
            title: "Size",
            value: ([, , isKnown, sums]) => (isKnown ? usageOf(sums).meanBytes : null),
            show: showBytes,
            hint: "The mean of sizes within a factor of two",
        },
        ...usageColumns((/** @type {SizeSums} */ [, , , sums]) => sums),
    ];
    const table = tableOf("Operations", columns, sizes, "Time");
    view.follow(() => {
        const rows = sizes.filter(([rank]) => rank === view.chosen);
        const scope = view.chosen === null ? "" : `rank ${showRankNumber(view.chosen)}`;
        table.show(rows, rows.length === 0 && scope !== "" ? `the page has no such figures for ${scope}` : scope);
    });
    return table.element;
}

/** @param {View} view */
function commTable(view) {
    const { comms, comm_count } = view.report;
    /** @type {Column<Comm>[]} */
    const columns = [
        { title: "Communicator", value: ({ label }) => label },
        { title: "Members", value: ({ members }) => (members.length > 0 ? showRanks(members) : null) },
        { title: "Size", value: ({ size }) => size, show: showCount },
        ...usageColumns((/** @type {Comm} */ comm) => comm.sums),
    ];
    const table = tableOf("Communicators", columns, comms, "Time");
    const cut = comm_count > comms.length ? `the busiest of ${showCount(comm_count)}` : "";
    view.follow(() => {
        const rows = comms.filter(({ members }) => view.chosen === null || members.includes(view.chosen));
        table.show(rows, view.chosen === null ? cut : `those of rank ${showRankNumber(view.chosen)}`);
    });
    return table.element;
}

/** @param {View} view */
function tablesSection(view) {
    const tables = [rankTable(view), operationTable(view), commTable(view)];
    const chooser = switcher("Table", ["Ranks", "Operations", "Communicators"], (chosen) =>
        tables.forEach((table, index) => (table.hidden = index !== chosen))
    );
    return section("tables", "Tables", "Click a heading to sort.", el("div", "controls", chooser), ...tables);
}
