// What all sections share: the report, and the rank that the reader has chosen.

class View {
    /** @param {Report} report */
    constructor(report) {
        this.report = report;
        this.ranks = new Map(report.ranks.map((rank) => [rank.id, rank]));
        /** @type {string | undefined} the kind of the gravest finding */
        this.trouble = report.diagnosis.findings[0]?.kind;
        this.culprits = new Set(report.diagnosis.culprits);
        /** @type {number | null} */
        this.chosen = null;
        /** @type {(() => void)[]} */
        this.listeners = [];
        /** @type {string[]} why sections are absent, for the last one to say */
        this.absences = [];
    }

    /**
     * Calls the listener now, and whenever the choice changes.
     * @param {() => void} listener
     */
    follow(listener) {
        this.listeners.push(listener);
        listener();
    }

    /** @param {number | null} id */
    choose(id) {
        const focused = document.activeElement;
        const heading = focused?.closest("section")?.querySelector("h2");
        this.chosen = id;
        this.listeners.forEach((listener) => listener());
        for (const chip of document.querySelectorAll(".chip")) {
            chip.classList.toggle("chosen", chip.getAttribute("data-rank") === String(id));
        }
        if (focused !== null && !focused.isConnected) {
            heading?.focus({ preventScroll: true });
        }
    }

    /** @param {number} id */
    toggle(id) {
        this.choose(this.chosen === id ? null : id);
    }

    /**
     * Leaves a section out, and keeps the reason.
     * @param {string} reason
     */
    omit(reason) {
        this.absences.push(reason);
        return null;
    }

    /**
     * "rank 5 on gpu-01, GPU 1"
     * @param {number} id
     */
    place(id) {
        const { host = null, device = null } = this.ranks.get(id) ?? {};
        const onHost = host === null ? "" : ` on ${host}`;
        return `rank ${showRankNumber(id)}${onHost}${device === null ? "" : `, GPU ${device}`}`;
    }

    /**
     * A button that chooses the rank.
     * @param {number} id
     */
    chip(id, text = `rank ${showRankNumber(id)}`) {
        const kind = `chip${this.culprits.has(id) ? " culprit" : ""}${id === this.chosen ? " chosen" : ""}`;
        const title = `Filter the page to ${this.place(id)}${this.culprits.has(id) ? ", a culprit" : ""}`;
        return button({ class: kind, title, "data-rank": String(id) }, () => this.toggle(id), text);
    }

    /** Each finding's beginning, in the page's time. */
    onsets() {
        const origin = this.report.job.origin_ns;
        return this.report.diagnosis.findings.flatMap(({ onset_ns, kind }) =>
            onset_ns === null || origin === null ? [] : [{ ns: onset_ns - origin, kind }]
        );
    }

    /**
     * A moment of the run, as a distance from its start and on the clock.
     * @param {number} ns
     */
    moment(ns) {
        const { origin_ns, is_dated } = this.report.job;
        const distance = `${showDuration(Math.max(ns, 0))} into the run`;
        return is_dated ? `${distance}, ${showTimeOfDay((origin_ns ?? 0) + ns)}` : distance;
    }
}

/** @param {Sums} sums */
function usageOf([ops, unfinished, bytes, timeNs, waitNs, busBytes, transferNs, longestNs]) {
    return { ops, unfinished, bytes, timeNs, waitNs, longestNs, busGbs: busBytes / transferNs, meanBytes: bytes / ops };
}
