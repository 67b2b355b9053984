// What the verdict rests on, what may be missing from it, and why any section is absent.

/**
 * @param {string} title
 * @param {string[]} lines
 */
function coverageList(title, lines) {
    const items = lines.map((line) => el("li", "", showSentence(line)));
    return lines.length > 0 && el("div", "", el("h3", "", title), el("ul", "prose", ...items));
}

/** @param {View} view */
function coverageSection(view) {
    const { job, notes, diagnosis } = view.report;
    const { ranks_seen, ranks_expected, ops, dropped } = diagnosis.coverage;
    const doubts = notes.filter(({ doubt }) => doubt).map(({ text }) => text);
    const began = job.is_dated ? ` from ${showDate(job.origin_ns ?? 0)}` : ", on a clock with no date";
    /** @type {[string, string | null][]} */
    const facts = [
        ["Ranks", `${showCount(ranks_seen)} of ${showCount(ranks_expected)}`],
        ["Operations", `${showCount(ops)} recorded, ${showCount(dropped)} dropped`],
        ["Records", job.origin_ns === null ? null : showDuration(job.length_ns) + began],
        ["Clocks", job.skew_ns > 0 ? `moved by up to ${showDuration(job.skew_ns)} to agree` : null],
        ["Source", [job.source, job.library, job.gpu].flatMap((part) => part ?? []).join(", ")],
        [
            "Limits",
            `slow from ${showPercent(job.min_loss)} of the time, stuck after ${showDuration(job.hang_after_ns)}`,
        ],
    ];
    const rows = facts.flatMap(([name, value]) => (value === null ? [] : [el("dt", "", name), el("dd", "", value)]));
    const lists = [
        coverageList("Caveats", doubts.length > 0 ? doubts : ["Nothing is known to be missing from the records."]),
        coverageList(
            "Notes",
            notes.filter(({ doubt }) => !doubt).map(({ text }) => text)
        ),
        coverageList("Not shown", view.absences),
    ];
    return section(
        "coverage",
        "Coverage and caveats",
        "How much of the job the records show.",
        el("div", "split", el("dl", "facts", ...rows), el("div", "lists", ...lists))
    );
}
