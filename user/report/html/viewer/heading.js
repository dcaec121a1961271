// The run's command, and the facts beneath it.
import { byId, element, span } from "viewer/dom.js";
import { counted, formatDuration, printable } from "viewer/text.js";

/** @param {import("viewer/run.js").Summary} summary */
export function showHeading(summary) {
  const title = printable(summary.title);
  document.title = `${title} · tracer`;
  byId("title").textContent = byId("title").title = title;
  if (summary.status !== undefined) {
    const className = summary.status ? "bad" : "";
    byId("facts").append(element("b", { className }, `exit ${summary.status}`));
  }
  const facts = [
    summary.cut && "the record breaks off",
    summary.recording && "still recording",
    counted(summary.countedCalls, "call") + (summary.filtered ? " (filtered)" : ""),
    summary.countedCalls > summary.calls && counted(summary.calls, "recorded call"),
    summary.time.samples && counted(summary.time.samples, "sample"),
    (summary.entries || summary.time.wall.length) && formatDuration(summary.end - summary.start),
    counted(summary.threads, "thread"),
    summary.host,
    summary.id,
  ];
  for (const fact of facts) if (fact) byId("facts").append(span("", printable(fact)));
  byId("cost").textContent = `Choose one for its slowest call. ${summary.cost}`;
}
