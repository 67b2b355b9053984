// The heat map of ranks against time.

/**
 * @typedef {{name: string, heat: Heat, ramp: string, meaning: string, reading: string}} HeatMeasure
 * @typedef {{rank: Rank, cells: number[], total: number}} HeatRow
 * @typedef {(rank: Rank) => string} Grouping
 */

const HEAT_HEIGHT = 480;
const HEAT_ROW_HEIGHT = { least: 3, most: 20 };
const HEAT_LABEL_WIDTH = 72;
const HEAT_RANK_WIDTH = 36;
const HEAT_CALLOUT_WIDTH = 76;
const NARROW_HEAT_WIDTH = 480;
const HEAT_CLOSE_UP_ROWS = 8;
const PER_MILLE = 1000;
/** The scale never ends below this, so that noise stays pale: more so where the verdict blames no lateness. */
const LEAST_HEAT_PEAK = { blamed: 50, unblamed: 400 };
const LATENESS = ["late_rank", "rotating"];

class HeatMap {
    /**
     * @param {View} view
     * @param {HeatMeasure} measure
     * @param {Grouping[]} groupings outermost first
     */
    constructor(view, measure, groupings) {
        const { columns, cells } = measure.heat;
        this.view = view;
        this.measure = measure;
        this.groupings = groupings;
        this.rows = view.report.ranks.map((rank, slot) => {
            const own = cells.slice(slot * columns, (slot + 1) * columns);
            return { rank, cells: own, total: own.reduce((sum, cell) => sum + cell, 0) };
        });
        this.rows.sort((a, b) => groupings.reduce((order, of) => order || naturalOrder(of(a.rank), of(b.rank)), 0));
        const blamed = view.report.diagnosis.findings.some(({ kind }) => LATENESS.includes(kind));
        this.peak = clamp(largest(cells), blamed ? LEAST_HEAT_PEAK.blamed : LEAST_HEAT_PEAK.unblamed, PER_MILLE);
        this.ranksPerBand = Math.ceil((this.rows.length * HEAT_ROW_HEIGHT.least) / HEAT_HEIGHT);
    }

    /** Where ranks must share a band it shows the hottest of them, so that one bad rank in thousands stays visible. */
    bands() {
        const { chosen, culprits } = this.view;
        /** @param {HeatRow} row */
        const claim = ({ rank }) => (rank.id === chosen ? 2 : Number(culprits.has(rank.id)));
        const bands = [];
        for (let first = 0; first < this.rows.length; first += this.ranksPerBand) {
            const sharing = this.rows.slice(first, first + this.ranksPerBand);
            bands.push(sharing.sort((a, b) => claim(b) - claim(a) || b.total - a.total)[0]);
        }
        return bands;
    }

    /** The chosen rank among its neighbours, or else the hottest ranks. */
    closeUp() {
        const at = this.rows.findIndex(({ rank }) => rank.id === this.view.chosen);
        if (at < 0) {
            return [...this.rows].sort((a, b) => b.total - a.total).slice(0, HEAT_CLOSE_UP_ROWS);
        }
        const first = at - (at % HEAT_CLOSE_UP_ROWS);
        return this.rows.slice(first, first + HEAT_CLOSE_UP_ROWS);
    }

    /**
     * @param {Pen} pen
     * @param {HeatRow[]} rows
     */
    draw(pen, rows) {
        const { first_ns, column_ns, columns } = this.measure.heat;
        const rowHeight = clamp(Math.floor(HEAT_HEIGHT / rows.length), HEAT_ROW_HEIGHT.least, HEAT_ROW_HEIGHT.most);
        const labelled = this.groupings.slice(0, pen.width < NARROW_HEAT_WIDTH ? 0 : undefined);
        const left = labelled.length * HEAT_LABEL_WIDTH + HEAT_RANK_WIDTH;
        const width = Math.max(pen.width - left - HEAT_CALLOUT_WIDTH, HEAT_CALLOUT_WIDTH);
        const plot = { left, top: LINE_HEIGHT + 2, width, height: rows.length * rowHeight };
        pen.begin(plot.top + plot.height + AXIS_HEIGHT);
        const marks = this.drawCells(pen, plot, rows);
        [...labelled.keys()].reverse().forEach((level) => this.drawGroups(pen, plot, rows, level));
        this.drawRanks(pen, plot, rows);
        pen.timeAxis(plot, first_ns, first_ns + columns * column_ns, false);
        pen.onsets(plot, this.view, (ns) => left + ((ns - first_ns) / (columns * column_ns)) * width);
        return marks;
    }

    /**
     * @param {Pen} pen
     * @param {Plot} plot
     * @param {HeatRow[]} rows
     */
    drawCells(pen, plot, rows) {
        const shade = pen.ramp(this.measure.ramp);
        const height = plot.height / rows.length;
        const seam = height >= LINE_HEIGHT ? 1 : 0;
        /** @param {number} column */
        const xOf = (column) => Math.round(plot.left + (column * plot.width) / this.measure.heat.columns);
        return rows.flatMap((row, index) =>
            row.cells.map((cell, column) => {
                const [x, y, width] = [xOf(column), plot.top + index * height, xOf(column + 1) - xOf(column)];
                pen.box(shade(cell / this.peak), x, y, width, height - seam);
                return { x, y, width, height, rank: row.rank.id, describe: () => this.describe(row, column) };
            })
        );
    }

    /**
     * @param {HeatRow} row
     * @param {number} column
     */
    describe({ rank, cells }, column) {
        const { first_ns, column_ns } = this.measure.heat;
        const share = cells[column] / PER_MILLE;
        const amount = `${showDuration(share * column_ns)} ${this.measure.meaning}`;
        return [
            this.view.place(rank.id),
            `${amount} in ${showDuration(column_ns)} (${showPercent(share)})`,
            this.view.moment(first_ns + column * column_ns),
        ];
    }

    /**
     * @param {Pen} pen
     * @param {Plot} plot
     * @param {HeatRow[]} rows
     * @param {number} level
     */
    drawGroups(pen, plot, rows, level) {
        const height = plot.height / rows.length;
        const keys = rows.map(({ rank }) =>
            this.groupings
                .slice(0, level + 1)
                .map((of) => of(rank))
                .join("\n")
        );
        const firsts = keys.flatMap((key, index) => (key === keys[index - 1] ? [] : [index]));
        const roomy = plot.height / firsts.length >= LINE_HEIGHT;
        const x = level * HEAT_LABEL_WIDTH;
        let free = 0;
        for (const first of firsts) {
            const y = plot.top + first * height;
            if (roomy && first > 0) {
                pen.box(pen.colour(level === 0 ? "faint" : "rule"), x, y - 1, plot.left + plot.width - x, 1);
            }
            if (y >= free) {
                const style = { bold: level === 0, room: HEAT_LABEL_WIDTH - 6 };
                pen.text(this.groupings[level](rows[first].rank), x, y + Math.max(height, LINE_HEIGHT) / 2, style);
                free = y + (roomy ? LINE_HEIGHT : 2 * LINE_HEIGHT);
            }
        }
    }

    /**
     * @param {Pen} pen
     * @param {Plot} plot
     * @param {HeatRow[]} rows
     */
    drawRanks(pen, plot, rows) {
        const height = plot.height / rows.length;
        const right = plot.left + plot.width;
        let free = 0;
        rows.forEach(({ rank: { id } }, index) => {
            const [top, middle] = [plot.top + index * height, plot.top + (index + 0.5) * height];
            const chosen = id === this.view.chosen;
            if (height >= LINE_HEIGHT - 2) {
                pen.text(showRankNumber(id), plot.left - 6, middle, { align: "right" });
            }
            if (chosen) {
                const corners = [
                    [plot.left, top - 1],
                    [right, top - 1],
                    [right, top + height],
                    [plot.left, top + height],
                ];
                pen.line(pen.colour("accent"), [...corners, corners[0]], 2);
            }
            if ((chosen || this.view.culprits.has(id)) && middle >= free) {
                pen.text(`◂ rank ${showRankNumber(id)}`, right + 6, middle, {
                    bold: true,
                    colour: chosen ? "accent" : "culprit",
                });
                free = middle + LINE_HEIGHT - 2;
            }
        });
    }
}

/**
 * Those that tell some ranks from others.
 * @param {Rank[]} ranks
 * @returns {[name: string, of: Grouping][]}
 */
function heatGroupings(ranks) {
    /** @type {[string, Grouping][]} */
    const all = [
        ["By role", (rank) => `role ${rank.role}`],
        ["By host", (rank) => rank.host ?? NOTHING],
    ];
    return all.filter(([, of]) => new Set(ranks.map(of)).size > 1);
}

/**
 * A slow stage is no slower than its own role, so only the waiting shows it.
 * @param {View} view
 * @returns {HeatMeasure[]}
 */
function heatMeasures({ report: { cost, waiting }, trouble }) {
    const all = [
        {
            name: "Cost to others",
            heat: cost,
            ramp: "cost",
            meaning: "behind its peers",
            reading:
                "How much longer each rank spent outside communication than its peers. " +
                "A streak is a slow rank; a scatter is the workload or noise.",
        },
        {
            name: "Waiting",
            heat: waiting,
            ramp: "wait",
            meaning: "of waiting",
            reading: "How long each rank waited for others. The ranks that wait least are the ones being waited for.",
        },
    ];
    return (trouble === "slow_stage" ? all.reverse() : all).flatMap(({ heat, ...rest }) =>
        heat?.cells.some((cell) => cell > 0) ? [{ heat, ...rest }] : []
    );
}

/** @param {View} view */
function heatSection(view) {
    const measures = heatMeasures(view);
    if (measures.length === 0) {
        return view.omit(`There is no heat map, because ${view.report.unjudged ?? "no rank waited for another"}.`);
    }
    const groupings = heatGroupings(view.report.ranks);
    const scale = el("div", "legend");
    const reading = el("p", "count reading");
    const caption = el("p", "caption");
    let [measure, outer] = [measures[0], 0];
    let map = new HeatMap(view, measure, []);
    const whole = new Chart(view, "Heat map of ranks against time", (pen) => map.draw(pen, map.bands()));
    const closeUp = new Chart(view, "Heat map of a few ranks", (pen) => map.draw(pen, map.closeUp()));
    const update = () => {
        const order = groupings.map(([, of]) => of);
        map = new HeatMap(view, measure, outer === 0 ? order : order.reverse());
        fill(scale, "0", el("i", `ramp ${measure.ramp}`), `${showPercent(map.peak / PER_MILLE)} of the time`);
        fill(reading, measure.reading);
        whole.redraw();
        closeUp.redraw();
    };
    view.follow(() => {
        const few =
            view.chosen === null ? "the hottest ranks" : `rank ${showRankNumber(view.chosen)} and its neighbours`;
        fill(caption, `Each line above shows the hottest of ${map.ranksPerBand} ranks. Here are ${few}.`);
    });
    const controls = [
        switcher(
            "Measure",
            measures.map(({ name }) => name),
            (index) => {
                measure = measures[index];
                update();
            }
        ),
        switcher(
            "Grouping",
            groupings.map(([name]) => name),
            (index) => {
                outer = index;
                update();
            }
        ),
    ];
    const lead = "Each rank over the whole run. Ranks with the same role do the same work, and are peers.";
    const pooled = map.ranksPerBand > 1;
    return section(
        "heat",
        "Who cost time",
        lead,
        el("div", "controls", ...controls, scale),
        reading,
        whole.element,
        pooled && caption,
        pooled && closeUp.element
    );
}
