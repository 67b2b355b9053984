// A canvas that redraws itself, and lets the pointer and the keyboard inspect whatever was drawn.

/**
 * Something drawn that can be inspected.
 * @typedef {{x: number, y: number, width: number, height: number, describe: () => string[], rank?: number}} Mark
 */

const POINTER_REACH = 12;
const CLICK_SLACK = 4;
const TOOLTIP_MARGIN = 14;
/** An arrow key prefers a mark straight ahead to a nearer one off to the side. */
const SIDEWAYS_PENALTY = 50;
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const tooltip = el("div", { class: "tooltip", role: "status" });

class Chart {
    /**
     * @param {View} view
     * @param {string} label
     * @param {(pen: Pen) => Mark[]} draw which first sets the pen's height
     */
    constructor(view, label, draw) {
        this.view = view;
        this.draw = draw;
        this.canvas = el("canvas", {
            tabindex: "0",
            role: "application",
            "aria-label": `${label}. The arrow keys move through it, and Enter filters the page to a rank.`,
        });
        this.cursor = el("div", { class: "cursor", hidden: "hidden" });
        this.element = el("div", "chart", this.canvas, this.cursor);
        /** @type {Mark[]} */
        this.marks = [];
        /** @type {Mark | null} */
        this.current = null;
        this.width = 0;
        this.listen();
    }

    listen() {
        let pressedAt = 0;
        new ResizeObserver(
            () => this.element.clientWidth !== this.width && requestAnimationFrame(() => this.redraw())
        ).observe(this.element);
        document.addEventListener("theme", () => this.redraw());
        this.view.follow(() => this.redraw());
        this.canvas.addEventListener("pointermove", (event) => this.inspect(this.markAt(event.offsetX, event.offsetY)));
        this.canvas.addEventListener("pointerleave", () => this.inspect(null));
        this.canvas.addEventListener("blur", () => this.inspect(null));
        this.canvas.addEventListener("pointerdown", (event) => (pressedAt = event.clientX));
        this.canvas.addEventListener("click", (event) => {
            if (Math.abs(event.clientX - pressedAt) <= CLICK_SLACK) {
                this.activate(this.markAt(event.offsetX, event.offsetY));
            }
        });
        this.canvas.addEventListener("keydown", (event) => this.press(event));
    }

    redraw() {
        this.width = this.element.clientWidth;
        if (this.width > 0) {
            this.marks = this.draw(new Pen(this.canvas, this.width));
            this.inspect(null);
        }
    }

    /**
     * The nearest, and of several the last drawn.
     * @param {number} x
     * @param {number} y
     */
    markAt(x, y) {
        let found = null;
        let nearest = POINTER_REACH;
        for (const mark of this.marks) {
            const across = x - clamp(x, mark.x, mark.x + mark.width);
            const distance = Math.hypot(across, y - clamp(y, mark.y, mark.y + mark.height));
            if (distance <= nearest) {
                found = mark;
                nearest = distance;
            }
        }
        return found;
    }

    /**
     * @param {Mark} from
     * @param {[number, number]} direction
     */
    markBeyond(from, [right, down]) {
        let found = from;
        let nearest = Infinity;
        for (const mark of this.marks) {
            const [x, y] = [mark.x - from.x, mark.y - from.y];
            const ahead = x * right + y * down;
            const distance =
                ahead + Math.abs(x * down + y * right) * (right !== 0 ? SIDEWAYS_PENALTY : 1 / SIDEWAYS_PENALTY);
            if (ahead > 0 && distance < nearest) {
                found = mark;
                nearest = distance;
            }
        }
        return found;
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const direction = event.shiftKey || event.altKey ? undefined : ARROWS[event.key];
        if (direction !== undefined) {
            this.inspect(this.current === null ? (this.marks[0] ?? null) : this.markBeyond(this.current, direction));
            event.preventDefault();
        } else if (event.key === "Enter") {
            this.activate(this.current);
        }
    }

    /** @param {Mark | null} mark */
    activate(mark) {
        if (mark?.rank !== undefined) {
            this.view.toggle(mark.rank);
            this.inspect(
                this.marks.find(({ x, y, rank }) => x === mark.x && y === mark.y && rank === mark.rank) ?? null
            );
        }
    }

    /** @param {Mark | null} mark */
    inspect(mark) {
        if (mark === this.current) {
            return;
        }
        this.current = mark;
        this.cursor.hidden = mark === null;
        this.canvas.classList.toggle("pointing", mark?.rank !== undefined);
        fill(tooltip, ...(mark?.describe() ?? []).map((line) => el("div", "", line)));
        if (mark !== null) {
            const box = { left: mark.x, top: mark.y, width: mark.width, height: mark.height };
            Object.entries(box).forEach(([side, pixels]) => this.cursor.style.setProperty(side, `${pixels}px`));
            placeTooltip(this.cursor.getBoundingClientRect());
        }
    }
}

/** @param {DOMRect} target */
function placeTooltip(target) {
    const room = document.documentElement.clientWidth - tooltip.offsetWidth - TOOLTIP_MARGIN;
    const below = target.bottom + TOOLTIP_MARGIN;
    const top = below + tooltip.offsetHeight < innerHeight ? below : target.top - TOOLTIP_MARGIN - tooltip.offsetHeight;
    tooltip.style.left = `${scrollX + clamp(target.left, 0, room)}px`;
    tooltip.style.top = `${scrollY + top}px`;
}
