// Builds elements. Strings only ever become text nodes, so nothing from a trace can turn into markup.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes or only the class
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
        if (value !== "") {
            element.setAttribute(name, value);
        }
    }
    fill(element, ...children);
    return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
function fill(element, ...children) {
    element.replaceChildren(...children.flatMap((child) => (child === null || child === false ? [] : [child])));
}

/**
 * @param {string | Record<string, string>} attributes
 * @param {() => void} action
 * @param {...Child} children
 */
function button(attributes, action, ...children) {
    const element = el("button", attributes, ...children);
    element.addEventListener("click", action);
    return element;
}

/**
 * A row of buttons of which one is pressed. It chooses the first at once.
 * @param {string} label
 * @param {string[]} names
 * @param {(index: number) => void} choose
 */
function switcher(label, names, choose) {
    /** @param {number} chosen */
    const press = (chosen) => {
        buttons.forEach((each, index) => each.setAttribute("aria-pressed", String(index === chosen)));
        choose(chosen);
    };
    const buttons = names.map((name, index) => button("", () => press(index), name));
    press(0);
    return names.length > 1 && el("div", { class: "switcher", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} lead what it shows and how to read it
 * @param {...Child} children
 */
function section(id, title, lead, ...children) {
    return el(
        "section",
        { id, "aria-labelledby": `${id}-title` },
        el("h2", { id: `${id}-title`, tabindex: "-1" }, title),
        el("p", "lead", lead),
        el("div", "panel", ...children)
    );
}

/** @param {[swatch: string, text: string][]} entries */
function legend(entries) {
    return el("div", "legend", ...entries.map(([swatch, text]) => el("span", "", el("i", `swatch ${swatch}`), text)));
}

/**
 * @template Item, Key
 * @param {Iterable<Item>} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
    /** @type {Map<Key, Item[]>} */
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        const group = groups.get(key) ?? [];
        group.push(item);
        groups.set(key, group);
    }
    return groups;
}
