// The verdict, and each finding with its chain.

const MAX_PLACES = 2;
/** @type {Record<string, string | undefined>} */
const VERDICT_SIGNS = { healthy: "✓", inconclusive: "?", slow: "▲" };

/** @param {View} view */
function verdictSection(view) {
    const { diagnosis, notes } = view.report;
    const [first, ...others] = diagnosis.findings;
    const doubts = notes.filter((note) => note.doubt && !diagnosis.summary.includes(note.text)).length;
    const sign = el("span", { "aria-hidden": "true" }, VERDICT_SIGNS[diagnosis.verdict] ?? "■");
    const caveats = el("a", { href: "#coverage" }, `${showCounted(doubts, "caveat")} to this verdict`);
    return el(
        "section",
        { id: "verdict", "aria-label": "Verdict" },
        el(
            "p",
            "kicker",
            el("span", `badge ${diagnosis.verdict}`, sign, showName(diagnosis.verdict)),
            doubts > 0 && caveats
        ),
        el("h1", "", diagnosis.summary),
        el(
            "div",
            "panel",
            figures([
                ...(first === undefined ? paceFigures(view) : findingFigures(view, first)),
                ...suspectFigures(view),
                coverageFigure(view),
            ]),
            first !== undefined && findingBody(view, first),
            adviceLine(diagnosis.advice)
        ),
        ...others.map((finding) => otherFinding(view, finding))
    );
}

/** @typedef {[name: string, value: Child, detail: string]} Figure */

/** @param {Figure[]} list */
function figures(list) {
    const items = list.map(([name, value, detail]) =>
        el("div", "", el("dt", "", name), el("dd", "value", value), el("dd", "detail", detail))
    );
    return el("dl", "figures", ...items);
}

/**
 * @param {View} view
 * @returns {Figure}
 */
function coverageFigure(view) {
    const { ranks_seen, ranks_expected, ops, span_ns } = view.report.diagnosis.coverage;
    const detail = showCounted(ops, "operation") + (span_ns > 0 ? ` in ${showDuration(span_ns)}` : "");
    return ["Ranks seen", `${showCount(ranks_seen)} of ${showCount(ranks_expected)}`, detail];
}

/**
 * @param {View} view
 * @param {number[]} ranks
 */
function firstChips(view, ranks) {
    const more = ranks.length > MAX_PLACES && el("span", "detail", `+${showCount(ranks.length - MAX_PLACES)}`);
    return el("span", "chips", ...ranks.slice(0, MAX_PLACES).map((rank) => view.chip(rank)), more);
}

/**
 * @param {View} view
 * @returns {Figure[]}
 */
function suspectFigures(view) {
    const { suspects } = view.report.diagnosis;
    return suspects.length > 0 ? [["Suspect", firstChips(view, suspects), "Short of proof"]] : [];
}

/**
 * @param {View} view
 * @returns {Figure[]}
 */
function paceFigures(view) {
    const { steps, ranks, diagnosis } = view.report;
    const usages = ranks.map((rank) => usageOf(rank.sums));
    const [timeNs, waitNs] = usages.reduce(([time, wait], usage) => [time + usage.timeNs, wait + usage.waitNs], [0, 0]);
    return [
        ["At fault", diagnosis.verdict === "healthy" ? "No rank" : "Not known", ""],
        ["Usual step", showDuration(medianStep(steps)), steps.length > 0 ? showCounted(countSteps(steps), "step") : ""],
        [
            "Waiting",
            waitNs > 0 ? showPercent(waitNs / timeNs) : NOTHING,
            waitNs > 0 ? "of the time in communication" : "",
        ],
    ];
}

/**
 * @param {View} view
 * @param {Finding} finding
 * @returns {Figure}
 */
function causeFigure(view, finding) {
    const { ranks, hosts, gpus } = finding;
    if (ranks.length === 0 && hosts.length > 0) {
        return [showName(finding.kind), hosts[0], hosts.length > 1 ? `and ${showCount(hosts.length - 1)} more` : ""];
    }
    if (!finding.ranks_are_culprits || ranks.length === 0) {
        // A job that has stopped may have a culprit that its records do not show.
        const nobody = view.report.diagnosis.verdict === "slow" ? "No rank at fault" : "No culprit shown";
        return [showName(finding.kind), nobody, ranks.length > 0 ? `Involves ${showRanks(ranks)}` : ""];
    }
    const place = hosts.slice(0, MAX_PLACES);
    if (hosts.length > MAX_PLACES) {
        place.push(`${showCount(hosts.length - MAX_PLACES)} more`);
    }
    if (gpus.length === 1) {
        const [{ device, pci, uuid }] = gpus;
        place.push(...[device === null ? null : `GPU ${device}`, pci ?? uuid].flatMap((part) => part ?? []));
    }
    return [showName(finding.kind), firstChips(view, ranks), place.join(", ")];
}

/**
 * @param {View} view
 * @param {Finding} finding
 * @returns {Figure[]}
 */
function findingFigures(view, finding) {
    const { diagnosis, job } = view.report;
    const lost = finding.lost_ns === null ? null : showDuration(finding.lost_ns);
    const stuck = finding.evidence.stuck_ranks;
    const slowed = diagnosis.verdict === "slow" && diagnosis.slowdown !== null && diagnosis.slowdown > 1;
    /** @type {Figure[]} */
    const list = [causeFigure(view, finding)];
    if (stuck !== undefined) {
        list.push(["Stuck", showCounted(stuck, "rank"), lost === null ? "" : `for ${lost}`]);
    } else if (lost !== null) {
        list.push(["Time lost", lost, slowed ? `The job takes ${diagnosis.slowdown?.toFixed(2)}× as long` : ""]);
    }
    if (finding.onset_ns !== null && job.is_dated) {
        list.push(["Since", showTimeOfDay(finding.onset_ns), showDate(finding.onset_ns).split(" ")[0]]);
    } else if (finding.onset_ns !== null) {
        list.push(["Since", showDuration(finding.onset_ns - (job.origin_ns ?? 0)), "into the records"]);
    } else if (stuck === undefined && diagnosis.verdict === "slow") {
        list.push(["Since", "The start", "of the records"]);
    }
    return list;
}

/**
 * @param {View} view
 * @param {ChainLink} link
 */
function chainLink(view, link) {
    const others = link.waiters > 1 && el("span", "detail", ` +${showCount(link.waiters - 1)}`);
    const time = link.wait_ns === null ? "" : ` ${showDuration(link.wait_ns)}`;
    const verb = `${link.waiters > 1 ? "wait" : "waits"}${time} in `;
    const arrow = el(
        "span",
        "arrow",
        el("span", "", verb, el("code", "", showCall(link.op, link.seq))),
        el("span", "detail", link.comm !== null && `on ${link.comm}`)
    );
    return el(
        "li",
        "",
        el("span", "waiter", link.rank === null ? "a rank" : view.chip(link.rank), others),
        arrow,
        el("span", "", link.waits_for === null ? el("span", "detail", "the transfer") : view.chip(link.waits_for))
    );
}

/**
 * Opens on the program's own frames, with those of the libraries that it called folded above them.
 * @param {string} stack
 * @param {string} fromUserCode the end of it
 */
function stackView(stack, fromUserCode) {
    const inner = stack.slice(0, stack.length - fromUserCode.length).trimEnd();
    const summary = el("summary", "", `${showCounted(inner.split("\n").length, "frame")} inside libraries`);
    return el(
        "div",
        "stack",
        el("h3", "", "Called from"),
        inner !== "" && el("details", "", summary, el("pre", { tabindex: "0" }, inner)),
        el("pre", { tabindex: "0" }, fromUserCode)
    );
}

/** @param {Quote[]} quotes */
function quotesView(quotes) {
    const lines = quotes.map(({ file, line, rank, text }) => {
        const place = `${file.slice(file.lastIndexOf("/") + 1)}:${line}${rank === null ? "" : ` (rank ${rank})`}`;
        return text === null ? place : `${place}: ${text}`;
    });
    return el("div", "stack quotes", el("h3", "", "From the log"), el("pre", { tabindex: "0" }, lines.join("\n")));
}

/**
 * @param {View} view
 * @param {Finding} finding
 */
function findingBody(view, finding) {
    const { chain, reasons, quotes, stack } = finding;
    const fromUserCode = view.report.user_stacks[view.report.diagnosis.findings.indexOf(finding)];
    const links = el("ol", "chain", ...chain.map((link) => chainLink(view, link)));
    const evidence = el("ul", "prose", ...reasons.map((reason) => el("li", "", showSentence(reason))));
    const parts = [
        chain.length > 0 && el("div", "", el("h3", "", "Chain of waiting"), links),
        reasons.length > 0 && el("div", "", el("h3", "", "Evidence"), evidence),
        quotes.length > 0 && quotesView(quotes),
        stack !== null && stackView(stack, fromUserCode ?? stack),
    ];
    return parts.some(Boolean) && el("div", "finding", ...parts);
}

/** @param {string | null} advice */
function adviceLine(advice) {
    return advice !== null && el("p", "advice", el("strong", "", "Next"), el("span", "", advice));
}

/**
 * @param {View} view
 * @param {Finding} finding
 */
function otherFinding(view, finding) {
    return el(
        "details",
        "panel",
        el("summary", "", el("strong", "", "Also: "), finding.summary),
        figures(findingFigures(view, finding)),
        findingBody(view, finding),
        adviceLine(finding.advice)
    );
}
