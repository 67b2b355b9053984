// What lies behind the first finding: its cause, the culprit's stacks beside its peers', and its counters.

/** @param {string} kind */
function causeName(kind) {
    return kind === "unknown" ? "Not proven" : showName(kind.replace(/^(gpu|cpu|io)/, (word) => word.toUpperCase()));
}

/** @param {Frame} frame */
function showFrame({ file, line, function: name }) {
    return file === null ? name : `${file}:${line} in ${name}`;
}

/** @param {Finding} finding */
function causeStatement({ cause, action }) {
    const stack = cause.frames.map(showFrame).join("\n");
    return (
        cause.summary !== null &&
        el(
            "div",
            "cause",
            el(
                "p",
                "",
                el("strong", "", causeName(cause.kind)),
                el("span", "", showSentence(cause.summary)),
                el("code", { title: "The action" }, action)
            ),
            stack !== "" && el("div", "stack", el("pre", { tabindex: "0" }, stack))
        )
    );
}

/** @param {View} view */
function causeSection(view) {
    const [finding] = view.report.diagnosis.findings;
    /** @type {Child[]} */
    const parts = finding === undefined ? [] : [causeStatement(finding), flameGraphs(view), counterCharts(view)];
    const lead = "What the culprit was doing, or which part failed, by comparison with its peers.";
    return parts.some(Boolean) ? section("cause", "Cause", lead, ...parts) : null;
}
