"""Opens a file in Chromium's trace viewer. Debian builds chrome://tracing out, but Go's sources carry the same page."""

import json
from pathlib import Path

PAGE = """<!doctype html>
<script src="{folder}/webcomponents.min.js"></script>
<script>window.HTMLImports.whenReady(() => window.ready = true)</script>
{viewer}
<body style="margin: 0; height: 100vh"></body>"""

OPEN = """(async () => {
    const pause = () => new Promise(resolve => setTimeout(resolve, 50));
    while (!window.ready) await pause();
    const container = document.createElement("track-view-container");
    container.id = "track_view_container";
    const view = document.createElement("tr-ui-timeline-view");
    view.track_view_container = container;
    Polymer.dom(view).appendChild(container);
    view.style.height = "100%";
    view.globalMode = true;
    Polymer.dom(document.body).appendChild(view);
    const model = new tr.Model();
    new tr.importer.Import(model).importTraces([TRACE]);
    view.model = model;
    await pause();
    view.trackView.viewport.showFlowEvents = true;
    await pause();
    return {
        warnings: model.importWarnings.map(warning => warning.message),
        processes: model.getAllProcesses().map(process => process.name),
        slices: model.getAllThreads().reduce((count, thread) => count + thread.sliceGroup.length, 0),
        arrows: model.flowEvents.filter(flow => flow.startSlice && flow.endSlice).length,
    };
})()"""


def show(browser, trace, scratch):
    """Gives what the viewer made of the trace, and leaves it on the screen."""
    viewer = next(Path("/usr/share").glob("go-*/src/**/trace_viewer_full.html"))
    page = scratch / "viewer.html"
    page.write_text(PAGE.format(folder=viewer.parent.as_uri(), viewer=viewer.read_text()))
    browser.open(page.as_uri())
    return browser.evaluate(OPEN.replace("TRACE", json.dumps(trace)))
