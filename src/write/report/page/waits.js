// Who waits for whom in a hang: the stuck operations as a graph that flows towards the cause, and as a table.

/**
 * A stuck operation, or (without an operation) ranks that keep others waiting and are stuck in nothing themselves.
 * `depth` counts the steps to the cause, `next` is the first of them, and `load` counts the ranks held up through it.
 * @typedef {object} WaitNode
 * @property {BlockedOp | null} blockedOp
 * @property {number[]} ranks
 * @property {Set<WaitNode>} targets
 * @property {number} depth
 * @property {WaitNode | null} next
 * @property {number} load
 */

const MAX_WAIT_LAYERS = 4;
const MAX_CARDS_IN_A_LAYER = 4;
const MAX_CHIPS = 3;
const PARTY_WORDS = {
    waiting: "Waiting",
    absent: "Never called it",
    queued: "Not started",
    finished: "Finished",
    left_out: "Not selected",
    unknown: "No record",
};

/**
 * @param {BlockedOp} blockedOp
 * @param {Party["state"][]} states
 */
function ranksThatAre(blockedOp, ...states) {
    return blockedOp.parties.flatMap((party) => (states.includes(party.state) ? party.ranks : []));
}

/** @param {BlockedOp} blockedOp */
function missingRanks(blockedOp) {
    return ranksThatAre(blockedOp, "absent", "queued", "unknown", "left_out");
}

/** @param {View} view */
function buildWaitGraph(view) {
    /** @type {(blockedOp: BlockedOp | null, ranks: number[]) => WaitNode} */
    const nodeOf = (blockedOp, ranks) => ({
        blockedOp,
        ranks,
        targets: new Set(),
        depth: Infinity,
        next: null,
        load: ranks.length,
    });
    /** @param {number} rank */
    const isAlive = (rank) => view.trouble !== "dead_rank" || !view.culprits.has(rank);
    const nodes = view.report.blocked_ops
        .map((blockedOp) => nodeOf(blockedOp, ranksThatAre(blockedOp, "waiting").filter(isAlive)))
        .filter(({ blockedOp, ranks }) => ranks.length > 0 || blockedOp?.disputed);
    const homes = new Map([...nodes].reverse().flatMap((node) => node.ranks.map((rank) => [rank, node])));
    const [culprits, bystanders] = [nodeOf(null, []), nodeOf(null, [])];
    for (const node of nodes) {
        const dead =
            node.blockedOp === null ? [] : ranksThatAre(node.blockedOp, "waiting").filter((rank) => !isAlive(rank));
        for (const rank of node.blockedOp === null ? [] : [...missingRanks(node.blockedOp), ...dead]) {
            const home = homes.get(rank) ?? (view.culprits.has(rank) ? culprits : bystanders);
            if (!homes.has(rank)) {
                home.ranks.push(rank);
                homes.set(rank, home);
            }
            node.targets.add(home);
        }
    }
    const all = [...[culprits, bystanders].filter(({ ranks }) => ranks.length > 0), ...nodes];
    // A circle is entered at a culprit, so that it is drawn as ending in the call that the culprit owes.
    const guilty = all.filter(({ ranks }) => ranks.some((rank) => view.culprits.has(rank)));
    const entered = new Set();
    [...guilty, ...all].forEach((node) => measureDepth(node, entered));
    [...all].sort((a, b) => b.depth - a.depth).forEach(({ next, load }) => next !== null && (next.load += load));
    return all;
}

/**
 * By the longest path, so that no arrow stays within a column. A step that would close a circle is not taken.
 * @param {WaitNode} node
 * @param {Set<WaitNode>} entered
 */
function measureDepth(node, entered) {
    if (entered.has(node)) {
        return;
    }
    entered.add(node);
    for (const target of node.targets) {
        measureDepth(target, entered);
        if (target.depth < Infinity && target.depth > (node.next?.depth ?? -1)) {
            node.next = target;
        }
    }
    node.depth = (node.next?.depth ?? -1) + 1;
}

/**
 * @param {View} view
 * @param {number[]} ranks
 */
function rankList(view, ranks) {
    return ranks.length <= MAX_CHIPS
        ? el("span", "chips", ...ranks.map((rank) => view.chip(rank)))
        : showRanks(ranks, MAX_CHIPS - 1);
}

/**
 * @param {View} view
 * @param {WaitNode} node
 */
function waitCard(view, { blockedOp, ranks, targets }) {
    if (blockedOp === null) {
        const isCause = view.culprits.has(ranks[0]);
        const hosts = [...new Set(ranks.flatMap((rank) => view.ranks.get(rank)?.host ?? []))];
        const where = hosts.length > 0 && `on ${hosts.length > 1 ? showCounted(hosts.length, "host") : hosts[0]}`;
        const title = el(
            "strong",
            "",
            isCause ? `The cause: ${showName(view.trouble ?? "").toLowerCase()}` : "In no shared operation"
        );
        return el(
            "div",
            isCause ? "card cause" : "card",
            title,
            el("div", "detail", where),
            el("div", "party", rankList(view, ranks))
        );
    }
    const order = Object.keys(PARTY_WORDS);
    const parties = [...blockedOp.parties]
        .sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state))
        .map(({ state, call, count, ranks: members }) =>
            el(
                "div",
                "party",
                el("span", "detail", PARTY_WORDS[state], call !== null && `: ${call}`),
                el("span", "", members.length > 0 ? rankList(view, members) : showCounted(count, "member"))
            )
        );
    const title = el(
        "strong",
        "",
        el("code", "", showCall(blockedOp.op, blockedOp.seq)),
        blockedOp.disputed && " does not match"
    );
    return el(
        "div",
        blockedOp.disputed || targets.size === 0 ? "card cause" : "card",
        title,
        el("div", { class: "detail", title: blockedOp.comm }, `on ${blockedOp.comm}`),
        ...parties
    );
}

/**
 * One card for the operations that a layer has no room for.
 * @param {WaitNode[]} nodes
 */
function crowdCard(nodes) {
    const ranks = [...new Set(nodes.flatMap((node) => node.ranks))];
    const waiting =
        ranks.length > 0 &&
        el("div", "party", el("span", "detail", PARTY_WORDS.waiting), showCounted(ranks.length, "rank"));
    return el("div", "card crowd", el("strong", "", showCounted(nodes.length, "more operation")), waiting);
}

/**
 * Lays the nodes out in columns, with the cause on the right. Gives each node's card.
 * @param {View} view
 * @param {WaitNode[]} nodes
 * @param {HTMLElement} layerBox
 */
function layOutWaits(view, nodes, layerBox) {
    /** @type {Map<WaitNode, HTMLElement>} */
    const cards = new Map();
    const layers = [...groupBy(nodes, ({ depth }) => Math.min(depth, MAX_WAIT_LAYERS - 1))].sort(([a], [b]) => a - b);
    /** @type {Map<WaitNode | null, number>} */
    const places = new Map();
    /**
     * Nodes follow the order of those that they lead to, so that the cards shown form whole paths.
     * @param {WaitNode} node
     */
    const placeOf = ({ next }) => places.get(next) ?? MAX_CARDS_IN_A_LAYER;
    const columns = layers.map(([, layer]) => {
        layer.sort((a, b) => placeOf(a) - placeOf(b) || b.load - a.load);
        layer.forEach((node, index) => places.set(node, index));
        const shown = layer.length > MAX_CARDS_IN_A_LAYER ? MAX_CARDS_IN_A_LAYER - 1 : layer.length;
        const crowd = crowdCard(layer.slice(shown));
        layer.forEach((node, index) => cards.set(node, index < shown ? waitCard(view, node) : crowd));
        return el("div", "layer", ...new Set(layer.map((node) => cards.get(node) ?? null)));
    });
    fill(layerBox, ...columns.reverse());
    return cards;
}

/**
 * An arrow that points back to the left closes a circle, and is dashed. One that would skip a column is implied by
 * the others.
 * @param {Pen} pen
 * @param {Map<WaitNode, HTMLElement>} cards
 */
function drawWaitArrows(pen, cards) {
    const origin = pen.canvas.getBoundingClientRect();
    for (const [card, nodes] of groupBy(cards.keys(), (node) => cards.get(node))) {
        const targets = nodes.flatMap(({ depth, targets: all }) => [...all].filter((to) => to.depth >= depth - 1));
        for (const target of new Set(targets.map((node) => cards.get(node)))) {
            const [from, to] = [card?.getBoundingClientRect(), target?.getBoundingClientRect()];
            if (from === undefined || to === undefined || from.left === to.left) {
                continue;
            }
            const onward = to.left > from.left;
            const [x0, x1] = (onward ? [from.right, to.left] : [from.left, to.right]).map((x) => x - origin.left);
            const [y0, y1] = [from, to].map(({ top, height }) => top - origin.top + height * (onward ? 0.5 : 0.75));
            pen.arrow(pen.colour(onward ? "muted" : "culprit"), [x0, y0], [x1, y1], onward ? [] : [4, 3]);
        }
    }
}

/**
 * What a rank waits in, and all that this waits for in turn.
 * @param {WaitNode[]} nodes
 * @param {number} rank
 */
function waitsOfRank(nodes, rank) {
    const reached = new Set(nodes.filter((node) => node.ranks.includes(rank)));
    reached.forEach((node) => node.targets.forEach((target) => reached.add(target)));
    const held = nodes.filter(({ blockedOp }) => blockedOp?.parties.some((party) => party.ranks.includes(rank)));
    return [...new Set([...reached, ...held])];
}

/** @param {View} view */
function blockedOpTable(view) {
    /** @type {Column<BlockedOp>[]} */
    const columns = [
        { title: "Operation", value: (blockedOp) => showCall(blockedOp.op, blockedOp.seq) },
        { title: "Communicator", value: (blockedOp) => blockedOp.comm },
        { title: "Waiting", value: (blockedOp) => ranksThatAre(blockedOp, "waiting").length, show: showCount },
        { title: "Missing", value: (blockedOp) => missingRanks(blockedOp).length, show: showCount },
        {
            title: "Waits for",
            value: (blockedOp) => missingRanks(blockedOp)[0] ?? null,
            cell: (blockedOp) => rankList(view, missingRanks(blockedOp)),
        },
    ];
    return new Table("Stuck operations", columns, 2);
}

/** @param {View} view */
function waitsSection(view) {
    if (view.report.blocked_ops.length === 0) {
        return null;
    }
    const nodes = buildWaitGraph(view);
    const [canvas, layerBox] = [el("canvas", { "aria-hidden": "true" }), el("div", "layers")];
    const table = blockedOpTable(view);
    /** @type {Map<WaitNode, HTMLElement>} */
    let cards = new Map();
    const redraw = () => {
        const pen = new Pen(canvas, layerBox.clientWidth);
        pen.begin(layerBox.clientHeight);
        drawWaitArrows(pen, cards);
    };
    new ResizeObserver(redraw).observe(layerBox);
    document.addEventListener("theme", redraw);
    view.follow(() => {
        const shown = view.chosen === null ? nodes : waitsOfRank(nodes, view.chosen);
        const scope =
            view.chosen === null ? "" : `those that hold rank ${showRankNumber(view.chosen)} up or wait for it`;
        cards = layOutWaits(view, shown, layerBox);
        table.show(
            shown.flatMap(({ blockedOp }) => blockedOp ?? []),
            scope
        );
        redraw();
    });
    return section(
        "waits",
        "Who waits for whom",
        "Each card is an operation that ranks are stuck in. Its arrows lead to where its missing members are, " +
            (view.trouble === "deadlock" ? "and a dashed one closes the circle." : "so the cause is on the right."),
        el("div", "scroller from-right", el("div", "graph", canvas, layerBox)),
        view.report.blocked_ops.length > MAX_CARDS_IN_A_LAYER && table.element
    );
}
