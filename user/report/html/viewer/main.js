// Loads the run and shows it.
import { showLegend } from "viewer/activity.js";
import { showFindings } from "viewer/findings.js";
import { showHeading } from "viewer/heading.js";
import { Run } from "viewer/run.js";
import { Viewer } from "viewer/viewer.js";

/** The page's one viewer, once it is ready. @type {Viewer | undefined} */
export let viewer;

try {
  const run = await Run.load();
  viewer = new Viewer(run);
  showHeading(run.summary);
  document.body.classList.toggle("empty", !run.size && !run.samples.size);
  document.body.classList.toggle("no-calls", !run.summary.countedCalls);
  if (run.samples.size) showLegend();
  await showFindings(viewer);
  await viewer.address.restore();
  document.body.dataset.state = "ready";
} catch (error) {
  const advice = "Its file may be damaged: write it again with tracer report --format html.";
  document.body.style.padding = "2em";
  document.body.textContent = `This report can't be shown (${error}). ${advice}`;
  document.body.dataset.state = "broken";
}
