// A zoomable timeline round each finding, with waiting apart from transfer.

const TIMELINE_LABEL_WIDTH = 140;
const TRACK_HEIGHT = 24;
const TRACK_PADDING = 3;
const QUEUED_HEIGHT = 9;
const FIRST_TRACKS = 12;
const ZOOM_FACTOR = 2;
const WHEEL_ZOOM_PIXELS = 200;
const PAN_SHARE = 0.2;
const NARROWEST_NS = 2000;
const LEAST_OP_WIDTH = 0.75;
const LABELLED_OP_WIDTH = 90;
/** Room after the last event, in which what never finished can be seen. */
const TAIL_SHARE = 0.1;
const EXCERPT_NAMES = { stall: "at the stall", worst: "at its worst", middle: "midway", onset: "at the onset" };
/** @type {Record<string, string | undefined>} */
const UNFINISHED_WORDS = { enqueued: "Called, and not seen to start", aborted: "Aborted before it finished" };

class Timeline {
    /** @param {View} view */
    constructor(view) {
        this.view = view;
        this.excerpt = view.report.excerpts[0];
        /** @type {Track[]} */
        this.tracks = [];
        this.bounds = { from: 0, to: 1 };
        this.range = { from: 0, to: 1 };
        this.showsAll = false;
        this.caption = el("span", "count");
        this.more = button("quiet", () => this.showAll(), "Show more");
        /** @type {Chart} */
        this.chart = new Chart(view, "Timeline. Plus and minus zoom, and Shift with an arrow key pans", (pen) =>
            this.draw(pen)
        );
        this.listen(this.chart.canvas);
    }

    /** @param {Excerpt} excerpt */
    open(excerpt) {
        const [from, to] = [excerpt.first_ns - excerpt.at_ns, excerpt.last_ns - excerpt.at_ns];
        const tail = excerpt.shapes.some(isUnfinished) ? (to - from) * TAIL_SHARE : 0;
        this.excerpt = excerpt;
        this.tracks = unpackTracks(excerpt);
        this.bounds = { from, to: Math.max(to + tail, from + NARROWEST_NS) };
        this.reset();
    }

    reset() {
        const { kind, step_ns } = this.excerpt;
        const width = kind === "onset" ? Infinity : (kind === "stall" ? 1.5 : 1.25) * step_ns;
        // A stall dates from the last progress, and the first call that is stuck may come up to a step later.
        const stuck = this.tracks.flatMap(({ ops }) => ops.filter(({ shape }) => isUnfinished(shape)));
        const firstStuck = kind === "stall" && stuck.length > 0 ? -largest(stuck.map(({ start }) => -start)) : 0;
        const longest = this.bounds.to - this.bounds.from;
        const shown = Math.min(width, longest);
        this.look(-shown / 2, Math.min(shown + Math.max(firstStuck, 0), longest));
    }

    /**
     * @param {number} from
     * @param {number} width
     */
    look(from, width) {
        const start = clamp(from, this.bounds.from, this.bounds.to - width);
        this.range = { from: start, to: start + width };
        this.chart.redraw();
    }

    /**
     * @param {number} factor more than 1 zooms in
     * @param {number} [x] the place that stays put, if not the middle
     */
    zoom(factor, x) {
        const anchor = x === undefined ? 0.5 : clamp((x - TIMELINE_LABEL_WIDTH) / this.plotWidth(), 0, 1);
        const width = this.range.to - this.range.from;
        const zoomed = clamp(width / factor, NARROWEST_NS, this.bounds.to - this.bounds.from);
        this.look(this.range.from + (width - zoomed) * anchor, zoomed);
    }

    /** @param {number} share of the width */
    pan(share) {
        const width = this.range.to - this.range.from;
        this.look(this.range.from + share * width, width);
    }

    plotWidth() {
        return Math.max(this.chart.width - TIMELINE_LABEL_WIDTH, 1);
    }

    showAll() {
        this.showsAll = true;
        this.chart.redraw();
        this.chart.canvas.focus({ preventScroll: true });
    }

    /** @param {HTMLCanvasElement} canvas */
    listen(canvas) {
        let draggedTo = 0;
        canvas.addEventListener("wheel", (event) => this.roll(event), { passive: false });
        canvas.addEventListener("keydown", (event) => this.press(event));
        canvas.addEventListener("pointerdown", (event) => {
            draggedTo = event.clientX;
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            if (canvas.hasPointerCapture(event.pointerId)) {
                this.pan((draggedTo - event.clientX) / this.plotWidth());
                draggedTo = event.clientX;
            }
        });
    }

    /**
     * A plain turn of the wheel is left to scroll the page. A pinch arrives as a turn with Control held.
     * @param {WheelEvent} event
     */
    roll(event) {
        if (event.ctrlKey || event.metaKey) {
            this.zoom(ZOOM_FACTOR ** (-event.deltaY / WHEEL_ZOOM_PIXELS), event.offsetX);
            event.preventDefault();
        } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
            this.pan(event.deltaX / this.plotWidth());
            event.preventDefault();
        }
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        if (event.ctrlKey || event.metaKey) {
            return;
        }
        if (["+", "=", "-"].includes(event.key)) {
            this.zoom(event.key === "-" ? 1 / ZOOM_FACTOR : ZOOM_FACTOR, this.chart.current?.x);
        } else if (event.key === "0") {
            this.reset();
        } else if (event.shiftKey && event.key in ARROWS) {
            this.pan(PAN_SHARE * (ARROWS[event.key]?.[0] ?? 0));
        }
    }

    /** Also words the caption. */
    chooseTracks() {
        const { chosen, report } = this.view;
        const own = this.tracks.find((track) => track.rank === chosen);
        const wanted = own === undefined ? this.tracks : tracksRound(this.tracks, own);
        const shown = this.showsAll ? wanted : wanted.slice(0, FIRST_TRACKS);
        let scope = this.excerpt.finding === null ? "" : ", those nearest the cause first";
        if (chosen !== null) {
            const name = `rank ${showRankNumber(chosen)}`;
            scope =
                own === undefined ? `; ${name} is not among them` : `: ${name} and those it waited for or kept waiting`;
        }
        const width = showDuration(this.range.to - this.range.from);
        const time = `${width} shown; 0 is ${this.view.moment(this.excerpt.at_ns)}`;
        fill(this.caption, `${shown.length} of ${showCounted(report.ranks.length, "rank")}${scope}. ${time}.`);
        this.more.hidden = shown.length === wanted.length;
        return shown;
    }

    /** @param {Pen} pen */
    draw(pen) {
        const tracks = this.chooseTracks();
        const { from, to } = this.range;
        const top = LINE_HEIGHT + 2;
        const plot = { left: TIMELINE_LABEL_WIDTH, top, width: this.plotWidth(), height: tracks.length * TRACK_HEIGHT };
        /** @param {number} ns */
        const xOf = (ns) => plot.left + clamp((ns - from) / (to - from), 0, 1) * plot.width;
        pen.begin(top + plot.height + AXIS_HEIGHT);
        pen.timeAxis(plot, from, to);
        const marks = tracks.flatMap((track, index) => [
            this.drawLabel(pen, track.rank, top + index * TRACK_HEIGHT),
            ...this.drawTrack(pen, track, top + index * TRACK_HEIGHT, xOf),
        ]);
        if (["onset", "stall"].includes(this.excerpt.kind) && from <= 0 && to >= 0) {
            pen.flag(plot, xOf(0), showName(this.excerpt.kind));
        }
        return marks;
    }

    /**
     * @param {Pen} pen
     * @param {number} rank
     * @param {number} y
     * @returns {Mark}
     */
    drawLabel(pen, rank, y) {
        const isCulprit = this.view.culprits.has(rank);
        const middle = y + TRACK_HEIGHT / 2;
        const width = TIMELINE_LABEL_WIDTH - 8;
        if (isCulprit || rank === this.view.chosen) {
            pen.box(pen.colour(isCulprit ? "culprit-tint" : "accent-tint"), 0, y, pen.width, TRACK_HEIGHT);
        }
        pen.box(pen.colour("rule"), 0, y + TRACK_HEIGHT - 1, pen.width, 1);
        pen.text(`rank ${showRankNumber(rank)}`, 6, middle, { bold: isCulprit, colour: isCulprit ? "culprit" : "ink" });
        pen.text(this.view.ranks.get(rank)?.host ?? "", width, middle, { align: "right", room: width / 2 - 6 });
        return { x: 0, y, width, height: TRACK_HEIGHT, rank, describe: () => [this.view.place(rank)] };
    }

    /**
     * @param {Pen} pen
     * @param {Track} track
     * @param {number} top
     * @param {(ns: number) => number} xOf
     * @returns {Mark[]}
     */
    drawTrack(pen, track, top, xOf) {
        const [waiting, transfer, whole] = ["waiting", "transfer", "faint"].map((name) => pen.colour(name));
        const [stuck, lost] = [pen.hatch("culprit"), pen.hatch("faint")];
        const pitch = Math.floor((TRACK_HEIGHT - 2 * TRACK_PADDING) / track.subrows);
        track.gaps.forEach(([from, to]) => pen.box(lost, xOf(from), top, xOf(to) - xOf(from), TRACK_HEIGHT - 1));
        const visible = track.ops.filter((op) => op.end >= this.range.from && op.start <= this.range.to);
        /** @type {[text: string, x: number, y: number][]} */
        const labels = [];
        const marks = visible.map((op) => {
            const [x, y, height] = [xOf(op.start), top + TRACK_PADDING + op.subrow * pitch, pitch - 1];
            const width = Math.max(xOf(op.end) - x, LEAST_OP_WIDTH);
            const describe = () => describeOp(track.rank, op);
            if (isQueued(op.shape)) {
                const floor = top + TRACK_HEIGHT - TRACK_PADDING;
                pen.line(
                    pen.colour("culprit"),
                    [
                        [x, floor - QUEUED_HEIGHT],
                        [x, floor],
                        [x + width, floor],
                    ],
                    1.5
                );
                return { x, y: floor - 1, width, height: 2, rank: track.rank, describe };
            }
            const waited = op.wait > 0 ? xOf(op.start + op.wait) - x : 0;
            pen.box(waiting, x, y, waited, height);
            pen.box(
                isUnfinished(op.shape) ? stuck : op.wait < 0 ? whole : transfer,
                x + waited,
                y,
                width - waited,
                height
            );
            if (waited >= LABELLED_OP_WIDTH && height >= LINE_HEIGHT && op.last >= 0) {
                labels.push([`for rank ${op.last}`, x + 5, y + height / 2 + 0.5]);
            }
            return { x, y, width, height, rank: track.rank, describe };
        });
        // Last, since a later operation may overlap an earlier one.
        labels.forEach(([text, x, y]) => pen.label(text, x, y, { colour: "on-waiting" }));
        return marks;
    }
}

/**
 * @param {number} rank
 * @param {Op} op
 */
function describeOp(rank, { shape, bytes, seq, start, end, wait, last }) {
    const [name, comm, state] = shape;
    const lines = [`${showCall(name, seq)} on rank ${showRankNumber(rank)}`];
    if (isUnfinished(shape)) {
        lines.push(UNFINISHED_WORDS[state] ?? "Started, and never finished");
    } else if (wait < 0) {
        lines.push(end > start ? `Took ${showDuration(end - start)}` : "Its duration was not recorded");
    } else {
        const waited = `Waited ${showDuration(wait)}${last >= 0 ? ` for rank ${last}` : ""}`;
        lines.push(last === rank ? "Came last" : waited, `Transfer ${showDuration(Math.max(end - start - wait, 0))}`);
    }
    return [...lines, [bytes < 0 ? null : showBytes(bytes), comm].flatMap((part) => part ?? []).join(" on ")];
}

/**
 * @param {Report} report
 * @param {Excerpt} excerpt
 */
function excerptName({ diagnosis }, { finding, kind }) {
    if (finding === null || diagnosis.findings.length === 1) {
        return showName(EXCERPT_NAMES[kind]);
    }
    const { ranks, ranks_are_culprits, kind: trouble } = diagnosis.findings[finding];
    const who = ranks_are_culprits && ranks.length === 1 ? ` (${ranks[0]})` : "";
    return `${showName(trouble)}${who} ${EXCERPT_NAMES[kind]}`;
}

/** @param {Excerpt[]} excerpts */
function timelineLegend(excerpts) {
    const tracks = excerpts.flatMap(unpackTracks);
    const ops = tracks.flatMap((track) => track.ops);
    /** @type {[boolean, string, string][]} */
    const entries = [
        [ops.some(({ wait }) => wait >= 0), "waiting", "Waiting"],
        [ops.some(({ wait }) => wait >= 0), "transfer", "Transfer"],
        [ops.some(({ wait, shape }) => wait < 0 && !isUnfinished(shape)), "whole", "Cannot be split"],
        [ops.some(({ shape }) => isUnfinished(shape) && !isQueued(shape)), "stuck", "Never finished"],
        [ops.some(({ shape }) => isQueued(shape)), "queued", "Called, not seen to start"],
        [tracks.some(({ gaps }) => gaps.length > 0), "lost", "Not recorded"],
    ];
    return legend(entries.filter(([isUsed]) => isUsed).map(([, swatch, text]) => [swatch, text]));
}

/** @param {View} view */
function timelineSection(view) {
    const { excerpts } = view.report;
    if (excerpts.length === 0) {
        return view.omit("There is no timeline, because no operation has a time on a clock.");
    }
    const timeline = new Timeline(view);
    const names = excerpts.map((excerpt) => excerptName(view.report, excerpt));
    const zoom = el(
        "div",
        { class: "switcher", role: "group", "aria-label": "Zoom" },
        button({ "aria-label": "Zoom out" }, () => timeline.zoom(1 / ZOOM_FACTOR), "−"),
        button({ "aria-label": "Zoom in" }, () => timeline.zoom(ZOOM_FACTOR), "+"),
        button({ "aria-label": "Reset the zoom" }, () => timeline.reset(), "Reset")
    );
    return section(
        "timeline",
        "Timeline",
        "Each rank's communication on one clock. Between the bars it is computing or idle. " +
            "Drag to pan, and Ctrl-scroll to zoom.",
        el(
            "div",
            "controls",
            switcher("Moment", names, (index) => timeline.open(excerpts[index])),
            zoom,
            timelineLegend(excerpts)
        ),
        timeline.chart.element,
        el("div", "foot", timeline.caption, timeline.more)
    );
}
