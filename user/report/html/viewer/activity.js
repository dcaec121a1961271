// The row of a timeline's track that shows when it ran and when it waited.
import { ROW } from "viewer/chart.js";
import { byId, span } from "viewer/dom.js";
import { firstWhere } from "viewer/run.js";
import { ACTIVITY_COLORS, NO_SAMPLE, RUNNING } from "viewer/samples.js";
import { formatDuration } from "viewer/text.js";

/**
 * @typedef {import("viewer/run.js").Track} Track
 * @typedef {import("viewer/timeline.js").Timeline} Timeline
 */

// A narrower wait gets an arrow from its waker only when it is chosen.
const ARROW_WIDTH = 60;

export function showLegend() {
  const entries = ["on CPU", "asleep", "waiting for the disk", "waiting for a CPU"].map(
    (meaning, activity) => {
      const swatch = span("swatch");
      swatch.style.background = ACTIVITY_COLORS[activity];
      return span("", swatch, meaning);
    },
  );
  byId("legend").append(
    span("", "A thread's first row:"),
    ...entries,
    "An arrow comes from the waker.",
  );
  byId("legend").hidden = false;
}

/**
 * Visits those that are in view, skipping all but one of those that share a pixel.
 * @param {Timeline} timeline @param {number[]} list
 * @param {(sample: number, left: number, right: number) => void} visit
 */
function eachVisible(timeline, list, visit) {
  const { samples } = timeline.run;
  let at = firstWhere(list, (sample) => samples.endOf(sample) >= timeline.from);
  while (at < list.length) {
    const left = Math.max(0, timeline.x(samples.starts[list[at]]));
    if (left > timeline.right) break;
    const end = Math.min(timeline.x(samples.endOf(list[at])), timeline.right + 1);
    const right = Math.max(left + 1, end);
    visit(list[at], left, right);
    const painted = timeline.from + Math.floor(right) / timeline.scale;
    at = firstWhere(list, (next) => samples.endOf(next) >= painted, at + 1);
  }
}

/**
 * A sample's place in time is rough and a wait's is exact, so waits are drawn over samples.
 * @param {Timeline} timeline @param {Track} track @param {number} y
 */
export function paintActivity(timeline, track, y) {
  const { pen, selectedSample: selected } = timeline,
    { samples } = timeline.run;
  // Thinner than a call, so that it is not taken for one.
  pen.fillStyle = ACTIVITY_COLORS[RUNNING];
  eachVisible(timeline, track.activity.running, (_, left, right) => {
    pen.fillRect(Math.floor(left), y + 5, Math.ceil(right - left), ROW - 11);
  });
  eachVisible(timeline, track.activity.waits, (wait, left, right) => {
    const color = ACTIVITY_COLORS[samples.activity(wait)];
    const name = samples.subject(wait).split(": ")[0];
    timeline.bar(left, y, right - left, color, name, () => formatDuration(samples.durations[wait]));
  });
  if (timeline.run.summary.tracks[samples.trackOf[selected]] === track) {
    timeline.outline(samples.starts[selected], samples.endOf(selected), y, 0);
  }
}

/** @param {Timeline} timeline @param {number} wait @param {number} y of the wait's row */
function paintArrow(timeline, wait, y) {
  const { pen, run } = timeline;
  const waker = run.wakerTrack(wait);
  const line = waker && timeline.activityLines.get(waker);
  if (!line || !run.samples.isInterval(wait)) return;
  const x = Math.round(timeline.x(run.samples.endOf(wait))) - 0.5;
  const from = line.y - timeline.scroller.scrollTop + ROW / 2;
  const [tip, back] = from < y ? [y + 2, -6] : [y + ROW - 3, 6];
  pen.strokeStyle = pen.fillStyle = timeline.theme.accent;
  pen.lineWidth = 1.5;
  pen.stroke(new Path2D(`M${x} ${from}V${tip + back}`));
  pen.fill(new Path2D(`M${x} ${tip}l4 ${back}h-8zM${x - 3} ${from}a3 3 0 1 0 0 -0.1z`));
}

/**
 * From the thread that ended each long wait.
 * @param {Timeline} timeline @param {Track} track @param {number} y
 */
export function paintWakeUps(timeline, track, y) {
  const { run, selectedSample: selected } = timeline;
  eachVisible(timeline, track.activity.waits, (wait, left, right) => {
    if (right - left >= ARROW_WIDTH) paintArrow(timeline, wait, y);
  });
  if (run.summary.tracks[run.samples.trackOf[selected]] === track) {
    paintArrow(timeline, selected, y);
  }
}

/**
 * The wait or sample at that time, give or take `slack`; or NO_SAMPLE.
 * @param {import("viewer/samples.js").Samples} samples @param {Track} track
 * @param {number} time @param {number} slack
 */
export function sampleAt(samples, track, time, slack) {
  for (const margin of [0, slack]) {
    for (const list of [track.activity.waits, track.activity.running]) {
      const sample = list[firstWhere(list, (other) => samples.endOf(other) >= time - margin)];
      if (samples.starts[sample] <= time + margin) return sample;
    }
  }
  return NO_SAMPLE;
}
