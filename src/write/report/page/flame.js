// Flame graphs of the culprit and of its peers, outermost call on top, coloured by how they differ.

const FLAME_ROW_HEIGHT = 20;
const LEAST_FLAME_WIDTH = 2;
const LEAST_LABELLED_WIDTH = 48;
/** A frame is coloured if it has this much more of one side's samples than of the other's, and this many times more. */
const NOTABLE_SHARE = 0.03;
const NOTABLE_RATIO = 1.25;

/** @typedef {Sampled & {name: string, callees: Map<string, FlameNode>}} FlameNode */

/**
 * Its counts are shares of each side's samples.
 * @param {Flame} flame
 */
function flameTree(flame) {
    /** @type {(name: string) => FlameNode} */
    const blank = (name) => ({ name, own: 0, peers: 0, callees: new Map() });
    const root = blank("");
    for (const { frames, own, peers } of flame.stacks) {
        let node = root;
        for (const name of frames.length > 0 ? [...frames].reverse() : ["outside Python"]) {
            const callee = node.callees.get(name) ?? blank(name);
            node.callees.set(name, callee);
            callee.own += own / Math.max(flame.own, 1);
            callee.peers += peers / Math.max(flame.peers, 1);
            node = callee;
        }
    }
    return root;
}

/** @param {FlameNode} node */
function flameColour({ own, peers }) {
    const [less, more] = own < peers ? [own, peers] : [peers, own];
    return more - less < NOTABLE_SHARE || more < NOTABLE_RATIO * less ? "rule" : own > peers ? "cost-1" : "wait-1";
}

/**
 * @param {Pen} pen
 * @param {FlameNode} root
 * @param {keyof Sampled} side
 * @param {string} subject
 */
function drawFlame(pen, root, side, subject) {
    /** @type {(Mark & {node: FlameNode})[]} */
    const marks = [];
    /** @type {(caller: FlameNode, x: number, y: number) => void} */
    const place = (caller, x, y) => {
        for (const node of [...caller.callees.values()].sort((a, b) => naturalOrder(a.name, b.name))) {
            const width = node[side] * pen.width;
            const shares = `${subject}: ${showPercent(node.own)} of samples. Its peers: ${showPercent(node.peers)}`;
            if (width >= LEAST_FLAME_WIDTH) {
                marks.push({ x, y, width: width - 1, height: FLAME_ROW_HEIGHT - 1, node, describe: () => [node.name, shares] });
                place(node, x, y + FLAME_ROW_HEIGHT);
            }
            x += width;
        }
    };
    place(root, 0, 0);
    pen.begin(largest([0, ...marks.map(({ y }) => y)]) + FLAME_ROW_HEIGHT);
    for (const { x, y, width, height, node } of marks) {
        pen.box(pen.colour(flameColour(node)), x, y, width, height);
        if (width >= LEAST_LABELLED_WIDTH) {
            pen.text(node.name, x + 5, y + FLAME_ROW_HEIGHT / 2, { colour: "ink", room: width - 12 });
        }
    }
    return marks;
}

/** @param {View} view */
function flameGraphs(view) {
    const { flame } = view.report;
    if (flame === null || flame.own === 0) {
        return false;
    }
    const root = flameTree(flame);
    const subject = flame.rank === null ? "Whichever rank is behind" : `Rank ${flame.rank}`;
    /** @type {(side: keyof Sampled, title: string) => Child} */
    const graph = (side, title) =>
        flame[side] > 0 &&
        el(
            "div",
            `flame-${side}`,
            el("h3", "", `${title}, ${showCounted(flame[side], "sample")}`),
            new Chart(view, `Stacks of ${title.toLowerCase()}`, (pen) => drawFlame(pen, root, side, subject)).element
        );
    return el(
        "div",
        "evidence",
        el("div", "flames", graph("own", subject), graph("peers", "Its peers")),
        legend([
            ["flame-more", "More on the culprit"],
            ["flame-less", "More on its peers"],
        ])
    );
}
