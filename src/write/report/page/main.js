// Reads the data and builds the page. The scripts share one scope and are joined in order of name.

/** Characters that would let a name rearrange the text round it. */
const DIRECTION_OVERRIDES = /(\\\\)|\\u(?:202[a-e]|206[6-9])/g; // as JSON escapes them, passing over escaped backslashes

/** @returns {Report} */
function readReport() {
    const text = document.getElementById("data")?.textContent ?? "";
    return JSON.parse(text.replace(DIRECTION_OVERRIDES, (_, backslash) => backslash ?? "\ufffd"));
}

/** The page follows the system's colours until the button says otherwise. */
function themeButton() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const root = document.documentElement;
    /** @param {boolean} isDark */
    const apply = (isDark) => {
        root.classList.toggle("dark", isDark);
        toggle.setAttribute("aria-pressed", String(isDark));
        document.dispatchEvent(new Event("theme"));
    };
    const names = { class: "theme", "aria-label": "Dark colours", title: "Light or dark" };
    const toggle = button(names, () => apply(!root.classList.contains("dark")), el("i", ""));
    system.addEventListener("change", () => apply(system.matches));
    apply(system.matches);
    return toggle;
}

/** @param {View} view */
function rankFilter(view) {
    const input = el("input", { id: "filter", inputmode: "numeric", placeholder: "all", autocomplete: "off" });
    const clear = button(
        { "aria-label": "Show all ranks", title: "Show all ranks (Esc)" },
        () => view.choose(null),
        "×"
    );
    const filter = el("div", "filter", el("label", { for: "filter" }, "Rank"), input, clear);
    input.addEventListener("input", () => {
        const typed = input.value.trim();
        const known = /^\d+$/.test(typed) && Number(typed) < view.report.diagnosis.coverage.ranks_expected;
        view.choose(known ? Number(typed) : null);
        input.value = typed;
        input.setAttribute("aria-invalid", String(!known && typed !== ""));
    });
    document.addEventListener("keydown", (event) => {
        if (event.key === "Escape") {
            view.choose(null);
        } else if (event.key === "/" && event.target !== input) {
            input.focus();
            event.preventDefault();
        }
    });
    view.follow(() => {
        input.value = view.chosen === null ? "" : showRankNumber(view.chosen);
        input.removeAttribute("aria-invalid");
        filter.classList.toggle("active", view.chosen !== null);
        clear.disabled = view.chosen === null;
    });
    return filter;
}

/**
 * @param {View} view
 * @param {[name: string, section: HTMLElement][]} sections
 */
function topBar(view, sections) {
    const links = sections.map(([name, { id }]) => el("a", { href: `#${id}` }, name));
    const { title } = view.report.job;
    return el(
        "header",
        "",
        el("span", "brand", el("i", ""), "rankscope"),
        el("span", { class: "job", title }, title),
        el("nav", { "aria-label": "Sections" }, ...links),
        rankFilter(view),
        themeButton()
    );
}

/**
 * What shows the trouble best comes straight after the verdict.
 * @param {View} view
 */
function leadingSections({ report, trouble }) {
    if (report.blocked_ops.length > 0) {
        return ["Waits", "Timeline"];
    }
    return trouble === "slow_link" ? ["Links"] : trouble === "slow_transfer" ? ["Steps", "Timeline", "Bandwidth"] : [];
}

function showReport() {
    const view = new View(readReport());
    const { job, diagnosis } = view.report;
    /** @type {Record<string, (view: View) => HTMLElement | null>} */
    const makers = {
        Verdict: verdictSection,
        Cause: causeSection,
        Waits: waitsSection,
        "GPU time": gpuSection,
        "Heat map": heatSection,
        Steps: stepsSection,
        Timeline: timelineSection,
        Links: linksSection,
        Bandwidth: bandwidthSection,
        Tables: tablesSection,
        Coverage: coverageSection,
    };
    const order = new Set(["Verdict", "Cause", ...leadingSections(view), ...Object.keys(makers)]);
    const sections = [...order].flatMap((name) => {
        const made = makers[name](view);
        return made === null ? [] : [/** @type {[string, HTMLElement]} */ ([name, made])];
    });
    const footer = el(
        "footer",
        "",
        `Written by rankscope ${job.version}. Click any rank to filter the page, and press Esc for all.`
    );
    document.title = `${showName(diagnosis.verdict)}: ${job.title} · rankscope`;
    document.body.append(topBar(view, sections), el("main", "", ...sections.map(([, made]) => made), footer), tooltip);
    // The charts could not be drawn before they had a width.
    view.choose(null);
}

document.addEventListener("DOMContentLoaded", showReport);
