// A table that sorts by any column, and shows only its first rows until asked for more.

/**
 * `value` is what a column sorts by. A column of numbers has `show`; `cell` replaces the text.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null} value
 * @property {(value: number) => string} [show]
 * @property {(row: Row) => Child} [cell]
 * @property {string} [hint]
 */

const FIRST_ROWS = 10;
const MORE_ROWS = 100;

/** @template Row */
class Table {
    /**
     * @param {string} name
     * @param {Column<Row>[]} columns
     * @param {number} sortedBy
     */
    constructor(name, columns, sortedBy, descending = true) {
        this.columns = columns;
        this.sortedBy = sortedBy;
        this.descending = descending;
        this.limit = FIRST_ROWS;
        /** @type {Row[]} */
        this.rows = [];
        this.scope = "";
        this.heads = columns.map((column, index) => {
            const sorter = button({ title: column.hint ?? "" }, () => this.sortBy(index), column.title);
            return el("th", { scope: "col", class: column.show === undefined ? "" : "number" }, sorter);
        });
        this.body = el("tbody", "");
        this.count = el("span", "count");
        this.more = button("quiet", () => this.extend(), "Show more");
        const table = el("table", { "aria-label": name }, el("thead", "", el("tr", "", ...this.heads)), this.body);
        this.element = el("div", "table", el("div", "scroller", table), el("div", "foot", this.count, this.more));
    }

    /**
     * @param {Row[]} rows
     * @param {string} scope what the rows were filtered to, if anything
     */
    show(rows, scope = "") {
        this.rows = rows;
        this.scope = scope;
        this.render();
    }

    /** @param {number} index */
    sortBy(index) {
        this.descending = index === this.sortedBy ? !this.descending : this.columns[index].show !== undefined;
        this.sortedBy = index;
        this.render();
    }

    extend() {
        this.limit += MORE_ROWS;
        this.render();
    }

    /** What is unknown goes last in either direction. */
    sorted() {
        const keyed = this.rows.map((row) => ({ row, key: this.columns[this.sortedBy].value(row) }));
        const known = keyed.filter(({ key }) => key !== null && !Number.isNaN(key));
        const unknown = keyed.filter(({ key }) => key === null || Number.isNaN(key));
        const sign = this.descending ? -1 : 1;
        known.sort(
            ({ key: a }, { key: b }) =>
                sign * (typeof a === "number" && typeof b === "number" ? a - b : naturalOrder(String(a), String(b)))
        );
        return [...known, ...unknown].map(({ row }) => row);
    }

    render() {
        const order = this.descending ? "descending" : "ascending";
        this.heads.forEach((head, index) => head.setAttribute("aria-sort", index === this.sortedBy ? order : "none"));
        const shown = this.sorted().slice(0, this.limit);
        fill(this.body, ...shown.map((row) => el("tr", "", ...this.columns.map((column) => tableCell(column, row)))));
        const some = shown.length < this.rows.length ? `${showCount(shown.length)} of ` : "";
        fill(this.count, some, showCounted(this.rows.length, "row"), this.scope !== "" && `: ${this.scope}`);
        this.more.hidden = some === "";
    }
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function tableCell(column, row) {
    const value = column.value(row);
    const text = typeof value === "number" ? (column.show ?? String)(value) : (value ?? NOTHING);
    return el("td", column.show === undefined ? "" : "number", column.cell === undefined ? text : column.cell(row));
}

/**
 * A share as a number with a bar beside it.
 * @param {number} share
 * @param {string} kind
 */
function meter(share, kind) {
    const bar = el("i", kind);
    bar.style.width = `${100 * clamp(share || 0, 0, 1)}%`;
    return el("span", "meter", showPercent(share), el("span", "", bar));
}
