// Draws on a canvas in the page's colours, which are named as in theme.css.

/** @typedef {{left: number, top: number, width: number, height: number}} Plot */

const AXIS_HEIGHT = 26;
const LINE_HEIGHT = 13;
const TEXT_SIZE = 11;
const LABEL_SPACING = 8;
const TICK_SPACING = 96;
const RAMP_STOPS = [0, 1, 2, 3];
const RAMP_SHADES = 48;
const HATCH_SIZE = 6;
const ARROW_HEAD = 7;

class Pen {
    /**
     * @param {HTMLCanvasElement} canvas
     * @param {number} width
     */
    constructor(canvas, width) {
        this.canvas = canvas;
        this.width = width;
        this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        this.style = getComputedStyle(canvas);
        /** @type {{left: number, right: number, y: number}[]} */
        this.labels = [];
    }

    /**
     * Clears the canvas.
     * @param {number} height
     */
    begin(height) {
        this.canvas.width = Math.round(this.width * devicePixelRatio);
        this.canvas.height = Math.round(height * devicePixelRatio);
        this.canvas.style.height = `${height}px`;
        this.context.scale(devicePixelRatio, devicePixelRatio);
        this.context.textBaseline = "middle";
    }

    /** @param {string} name */
    colour(name) {
        return this.style.getPropertyValue(`--${name}`).trim();
    }

    /**
     * Gives the colour of a share from 0 to 1.
     * @param {string} name
     * @returns {(share: number) => string}
     */
    ramp(name) {
        const stops = RAMP_STOPS.map((stop) =>
            (this.colour(`${name}-${stop}`).match(/\w\w/g) ?? []).map((pair) => parseInt(pair, 16))
        );
        const shades = Array.from({ length: RAMP_SHADES + 1 }, (_, shade) => {
            const along = (shade / RAMP_SHADES) * (stops.length - 1);
            const stop = Math.min(Math.floor(along), stops.length - 2);
            const mixed = stops[stop].map((from, i) => Math.round(from + (stops[stop + 1][i] - from) * (along - stop)));
            return `rgb(${mixed.join(",")})`;
        });
        return (share) => shades[Math.round(clamp(share, 0, 1) * RAMP_SHADES)];
    }

    /**
     * Stripes, which tell a state without relying on colour.
     * @param {string} name
     */
    hatch(name) {
        const tile = new Pen(el("canvas", ""), HATCH_SIZE);
        tile.canvas.width = tile.canvas.height = HATCH_SIZE;
        for (const shift of [-HATCH_SIZE, 0, HATCH_SIZE]) {
            tile.line(
                this.colour(name),
                [
                    [shift - 1, HATCH_SIZE + 1],
                    [shift + HATCH_SIZE + 1, -1],
                ],
                1.5
            );
        }
        return this.context.createPattern(tile.canvas, "repeat") ?? this.colour(name);
    }

    /**
     * @param {string | CanvasPattern} paint
     * @param {number} x
     * @param {number} y
     * @param {number} width
     * @param {number} height
     */
    box(paint, x, y, width, height) {
        this.context.fillStyle = paint;
        this.context.fillRect(x, y, width, height);
    }

    /**
     * @param {string} colour
     * @param {number[][]} points
     * @param {number[]} dashes
     */
    line(colour, points, thickness = 1, dashes = []) {
        Object.assign(this.context, { strokeStyle: colour, lineWidth: thickness, lineJoin: "round" });
        this.context.setLineDash(dashes);
        this.context.beginPath();
        points.forEach(([x, y]) => this.context.lineTo(x, y));
        this.context.stroke();
    }

    /**
     * A curve that leaves and arrives level.
     * @param {string} colour
     * @param {number[]} from
     * @param {number[]} to
     * @param {number[]} dashes
     */
    arrow(colour, [x0, y0], [x1, y1], dashes) {
        const way = Math.sign(x1 - x0);
        const neck = x1 - way * ARROW_HEAD;
        this.line(
            colour,
            [
                [neck, y1 - ARROW_HEAD / 2],
                [x1 - way, y1],
                [neck, y1 + ARROW_HEAD / 2],
            ],
            1.5
        );
        this.context.setLineDash(dashes);
        this.context.beginPath();
        this.context.moveTo(x0, y0);
        this.context.bezierCurveTo((x0 + neck) / 2, y0, (x0 + neck) / 2, y1, neck, y1);
        this.context.lineTo(x1 - way, y1);
        this.context.stroke();
    }

    /**
     * @param {string} text
     * @param {number} x
     * @param {number} y
     * @param {{align?: CanvasTextAlign, colour?: string, bold?: boolean, size?: number, room?: number}} options
     */
    text(text, x, y, { align = "left", colour = "muted", bold = false, size = TEXT_SIZE, room = this.width } = {}) {
        this.context.font = `${bold ? 600 : 400} ${size}px ${this.style.fontFamily}`;
        this.context.textAlign = align;
        this.context.fillStyle = this.colour(colour);
        const fitting = Math.floor((text.length * room) / this.context.measureText(text).width);
        // Names of hosts differ at their ends.
        this.context.fillText(fitting < text.length ? `…${text.slice(text.length - fitting + 2)}` : text, x, y);
    }

    /**
     * Like text(), but left out if it would touch an earlier label.
     * @param {string} text
     * @param {number} x
     * @param {number} y
     * @param {{align?: "left" | "center" | "right", colour?: string}} options
     */
    label(text, x, y, options) {
        this.context.font = `400 ${TEXT_SIZE}px ${this.style.fontFamily}`;
        const width = this.context.measureText(text).width;
        const left = x - width * { left: 0, center: 0.5, right: 1 }[options.align ?? "left"];
        const right = left + width + LABEL_SPACING;
        if (!this.labels.some((other) => Math.abs(other.y - y) < TEXT_SIZE && other.left < right && left < other.right)) {
            this.labels.push({ left, right, y });
            this.text(text, x, y, options);
        }
    }

    /**
     * @param {Plot} plot
     * @param {number} from
     * @param {number} to
     */
    timeAxis(plot, from, to, withGrid = true) {
        const bottom = plot.top + plot.height;
        for (const [ns, text] of timeTicks(from, to, plot.width / TICK_SPACING)) {
            const x = Math.round(plot.left + ((ns - from) / (to - from)) * plot.width) + 0.5;
            this.line(this.colour("rule"), [
                [x, withGrid ? plot.top : bottom],
                [x, bottom + 4],
            ]);
            this.label(text, x, bottom + 15, { align: x > this.width - TICK_SPACING / 3 ? "right" : "center" });
        }
    }

    /**
     * @param {Plot} plot
     * @param {number} most
     * @param {[value: number, text: string][]} ticks
     */
    valueAxis(plot, most, ticks) {
        for (const [value, text] of ticks) {
            const y = Math.round(plot.top + plot.height * (1 - value / most)) + 0.5;
            this.line(this.colour("rule"), [
                [plot.left, y],
                [plot.left + plot.width, y],
            ]);
            this.text(text, plot.left - 8, y, { align: "right" });
        }
    }

    /**
     * A labelled moment. The plot needs a line of room above it.
     * @param {Plot} plot
     * @param {number} x
     * @param {string} label
     */
    flag(plot, x, label) {
        const near = x > plot.left + plot.width - TICK_SPACING;
        const top = plot.top - LINE_HEIGHT;
        this.line(
            this.colour("ink"),
            [
                [Math.round(x) + 0.5, top],
                [Math.round(x) + 0.5, plot.top + plot.height],
            ],
            1,
            [3, 3]
        );
        this.text(label, x + (near ? -5 : 6), top + 4, { colour: "ink", bold: true, align: near ? "right" : "left" });
    }

    /**
     * Flags where findings began, but for those that would crowd an earlier one.
     * @param {Plot} plot
     * @param {View} view
     * @param {(ns: number) => number} xOf
     */
    onsets(plot, view, xOf) {
        /** @type {number[]} */
        const flagged = [];
        for (const { ns, kind } of view.onsets()) {
            const x = clamp(xOf(ns), plot.left, plot.left + plot.width);
            if (flagged.every((other) => Math.abs(other - x) > 2 * TICK_SPACING)) {
                this.flag(plot, x, `Onset: ${showName(kind).toLowerCase()}`);
                flagged.push(x);
            }
        }
    }
}

/**
 * About `wanted` round numbers in a range.
 * @param {number} from
 * @param {number} to
 * @param {number} wanted
 */
function roundTicks(from, to, wanted) {
    const rough = (to - from) / Math.max(wanted, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const first = Math.ceil(from / step);
    const count = clamp(Math.floor(to / step) - first + 1, 0, wanted + 1);
    return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

/**
 * @param {number} from
 * @param {number} to
 * @param {number} wanted
 * @returns {[ns: number, text: string][]}
 */
function timeTicks(from, to, wanted) {
    const [unit, name] = timeUnit(Math.max(Math.abs(from), Math.abs(to)) / 2);
    return roundTicks(from / unit, to / unit, wanted).map((tick) => [
        tick * unit,
        tick === 0 ? "0" : `${tick} ${name}`,
    ]);
}
