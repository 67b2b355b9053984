// The rate of each link against that of comparable links, as a matrix of senders and receivers and as a table.

const MAX_MATRIX_SIDE = 48;
const MAX_MATRIX_CELL = 28;
const MATRIX_MARGIN = 58;
/** A link at this share of the usual rate, or less, gets the strongest colour. */
const SLOWEST_SHADE = 0.3;

/** @param {Link} link */
function relativeRate([, , , , , relative]) {
    return relative ?? Infinity;
}

/**
 * @param {View} view
 * @param {Link[]} links slowest first
 */
function describeLinks(view, links) {
    const [sender, receiver, , , gbs, relative] = links[0];
    const against = relative === null ? "no link is comparable" : `${showPercent(relative)} of the usual rate`;
    const lines = [`From ${view.place(sender)}`, `to ${view.place(receiver)}`, `${showNumber(gbs)} GB/s, ${against}`];
    return links.length > 1 ? [...lines, `The slowest of ${showCounted(links.length, "link")} here`] : lines;
}

/**
 * In a large job a cell stands for a block of ranks, and shows its slowest link.
 * @param {View} view
 * @param {Pen} pen
 * @param {Link[]} links
 */
function drawMatrix(view, pen, links) {
    const ends = [...new Set(view.report.links.flatMap(([sender, receiver]) => [sender, receiver]))].sort(
        (a, b) => a - b
    );
    const block = 2 ** Math.max(Math.ceil(Math.log2(ends.length / MAX_MATRIX_SIDE)), 0);
    const places = new Map(ends.map((rank, index) => [rank, Math.floor(index / block)]));
    const side = Math.ceil(ends.length / block);
    const cell = clamp(Math.floor((pen.width - MATRIX_MARGIN - 12) / side), 2, MAX_MATRIX_CELL);
    const [left, top] = [MATRIX_MARGIN, MATRIX_MARGIN - 20];
    pen.begin(top + side * cell + 4);
    pen.text("Receiver →", left, 8, { bold: true });
    pen.text("Sender ↓", 0, top - 10, { bold: true });
    pen.box(pen.colour("cost-0"), left, top, side * cell, side * cell);
    for (let place = 0; place < side; place += 2 ** Math.max(Math.ceil(Math.log2((2.5 * LINE_HEIGHT) / cell)), 0)) {
        pen.text(showRankNumber(ends[place * block]), left + (place + 0.5) * cell, top - 10, { align: "center" });
        pen.text(showRankNumber(ends[place * block]), left - 6, top + (place + 0.5) * cell, { align: "right" });
        pen.box(pen.colour("panel"), left + place * cell - 1, top, 1, side * cell);
        pen.box(pen.colour("panel"), left, top + place * cell - 1, side * cell, 1);
    }
    const cells = groupBy(
        links,
        ([sender, receiver]) => (places.get(sender) ?? 0) * side + (places.get(receiver) ?? 0)
    );
    const shade = pen.ramp("link");
    return [...cells].map(([place, shared]) => {
        const [x, y] = [left + (place % side) * cell, top + Math.floor(place / side) * cell];
        const [[sender, , , , , relative, isSlow]] = shared.sort(
            (a, b) => Number(b[6]) - Number(a[6]) || relativeRate(a) - relativeRate(b)
        );
        pen.box(
            relative === null ? pen.hatch("faint") : shade((1 - relative) / (1 - SLOWEST_SHADE)),
            x,
            y,
            cell - 1,
            cell - 1
        );
        if (isSlow) {
            pen.text("×", x + (cell - 1) / 2, y + cell / 2, { align: "center", colour: "panel", bold: true });
        }
        return { x, y, width: cell - 1, height: cell - 1, rank: sender, describe: () => describeLinks(view, shared) };
    });
}

/** @param {View} view */
function linkTable(view) {
    /** @param {number} rank */
    const end = (rank) =>
        el(
            "span",
            "",
            view.chip(rank, showRankNumber(rank)),
            " ",
            el("span", "detail", view.ranks.get(rank)?.host ?? "")
        );
    /** @param {Link} link */
    const verdict = ([, , , , , relative, isSlow]) =>
        el("span", isSlow ? "alarm" : "", isSlow && "slow ", showPercent(relative ?? NaN));
    /** @type {Column<Link>[]} */
    const columns = [
        { title: "Sender", value: ([sender]) => sender, cell: ([sender]) => end(sender) },
        { title: "Receiver", value: ([, receiver]) => receiver, cell: ([, receiver]) => end(receiver) },
        { title: "Path", value: ([, , byKernel]) => (byKernel ? "GPU" : "network") },
        { title: "Sent", value: ([, , , bytes]) => bytes, show: showBytes },
        { title: "GB/s", value: ([, , , , gbs]) => gbs, show: showNumber },
        { title: "Of usual", value: ([, , , , , relative]) => relative, show: showPercent, cell: verdict },
    ];
    return new Table("Links", columns, columns.length - 1, false);
}

/** @param {View} view */
function linksSection(view) {
    const { links, link_count } = view.report;
    if (links.length === 0) {
        return view.omit(
            "There is no link matrix, because the records have no network steps, which RANKSCOPE_LEVEL=step adds."
        );
    }
    const chosenLinks = () =>
        links.filter(([from, to]) => view.chosen === null || view.chosen === from || view.chosen === to);
    const table = linkTable(view);
    const matrix = new Chart(view, "Matrix of links", (pen) => drawMatrix(view, pen, chosenLinks()));
    const cut = link_count > links.length ? `the slowest of ${showCount(link_count)}` : "";
    view.follow(() =>
        table.show(chosenLinks(), view.chosen === null ? cut : `links of rank ${showRankNumber(view.chosen)}`)
    );
    const scale = el(
        "div",
        "legend",
        "As fast as usual",
        el("i", "ramp link"),
        `${showPercent(SLOWEST_SHADE)} of that`
    );
    return section(
        "links",
        "Links",
        "Each link's rate on the wire against comparable links. A slow row is a sender, and a slow column a receiver.",
        el("div", "split", el("div", "", matrix.element, scale), table.element)
    );
}
