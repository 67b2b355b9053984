// The length of each training step, with the onset of each finding.

const STEPS_HEIGHT = 190;
const VALUE_AXIS_WIDTH = 64;
const HEADROOM = 1.12;
const VALUE_TICKS = 5;
/** One checkpoint must not flatten all other steps, so the scale ends at this many usual ones. */
const MAX_STEP_SCALE = 5;
const MAX_DOTTED_STEPS = 150;

/** @param {StepPoint[]} steps */
function medianStep(steps) {
    return steps.map(([, meanNs]) => meanNs).sort((a, b) => a - b)[Math.floor(steps.length / 2)] ?? NaN;
}

/** @param {StepPoint[]} steps */
function countSteps(steps) {
    return steps.reduce((count, [, , , merged]) => count + merged, 0);
}

/**
 * @param {View} view
 * @param {number} index
 */
function describeStep(view, index) {
    const [startNs, meanNs, longestNs, merged] = view.report.steps[index];
    const first = countSteps(view.report.steps.slice(0, index)) + 1;
    const title = merged > 1 ? `Steps ${first}–${first + merged - 1} of the records` : `Step ${first} of the records`;
    const length = showDuration(meanNs) + (merged > 1 ? ` on average, ${showDuration(longestNs)} at most` : "");
    return [title, length, view.moment(startNs)];
}

/**
 * @param {View} view
 * @param {Pen} pen
 */
function drawSteps(view, pen) {
    const { steps, job } = view.report;
    const plot = {
        left: VALUE_AXIS_WIDTH,
        top: LINE_HEIGHT + 2,
        width: pen.width - VALUE_AXIS_WIDTH - 8,
        height: STEPS_HEIGHT,
    };
    const most =
        HEADROOM * Math.min(largest(steps.map(([, , longestNs]) => longestNs)), MAX_STEP_SCALE * medianStep(steps));
    /** @param {number} ns */
    const xOf = (ns) => plot.left + clamp(ns / job.length_ns, 0, 1) * plot.width;
    /** @param {number} ns */
    const yOf = (ns) => plot.top + plot.height * (1 - Math.min(ns / most, 1));
    const points = steps.map(([startNs, meanNs, , merged]) => [xOf(startNs + (meanNs * merged) / 2), yOf(meanNs)]);
    pen.begin(plot.top + plot.height + AXIS_HEIGHT);
    pen.valueAxis(plot, most, timeTicks(0, most, VALUE_TICKS));
    pen.timeAxis(plot, 0, job.length_ns, false);
    pen.line(
        pen.colour("faint"),
        steps.map(([, , longestNs], index) => [points[index][0], yOf(longestNs)])
    );
    pen.line(pen.colour("transfer"), points, 2);
    pen.onsets(plot, view, xOf);
    return points.map(([x, y], index) => {
        if (y === plot.top || steps.length <= MAX_DOTTED_STEPS) {
            pen.text(y === plot.top ? "▲" : "•", x, y, { align: "center", colour: "transfer", bold: true });
        }
        return { x: x - 1, y: plot.top, width: 2, height: plot.height, describe: () => describeStep(view, index) };
    });
}

/** @param {View} view */
function stepsSection(view) {
    const { steps, unjudged, cost } = view.report;
    if (steps.length < 2) {
        const reason = cost === null && unjudged !== null ? unjudged : "the records show too few repeating steps";
        return view.omit(`There are no step times, because ${reason}.`);
    }
    const onsetNs = view.onsets()[0]?.ns ?? Infinity;
    const before = steps.filter(([startNs, meanNs]) => startNs + meanNs <= onsetNs);
    const after = steps.filter(([startNs]) => startNs >= onsetNs);
    const usual =
        before.length > 0 && after.length > 0
            ? `${showDuration(medianStep(before))} before the onset and ${showDuration(medianStep(after))} after it`
            : showDuration(medianStep(steps));
    const count = showCounted(countSteps(steps), "step");
    const areMarked = view.report.diagnosis.steps?.source === "marks";
    const source = areMarked ? "as the profiler or the optimizer marks them" : "found from how the operations repeat";
    const lead = `${count}, ${source}. The median is ${usual}.`;
    return section("steps", "Step time", lead, new Chart(view, "Step time", (pen) => drawSteps(view, pen)).element);
}
