// Where the time went: on a CPU by function, and waiting by cause.
import { card, opening, prose, shareLink } from "viewer/cards.js";
import { element, span } from "viewer/dom.js";
import { pagedList } from "viewer/links.js";
import { counted, formatDuration, formatShare } from "viewer/text.js";

/**
 * @typedef {import("viewer/links.js").Page} Page
 * @typedef {{text: string, details: string, time: number}} Cause
 * @typedef {[number, string, number][]} SampledPaths
 * @typedef {{running: number, samples: number, cutSamples: number, hotPath: string,
 *   threads: string, hotspots: {text: string, name: string, self: number, total: number}[],
 *   waiting: number, causes: Cause[], idleThreads: number, idle: Cause[], command: string,
 *   cpu: SampledPaths, wall: SampledPaths}} Time
 */

/** @param {string | false | 0} text */
const hint = (text) => text && prose(span("hint", text));

/** @param {Page} page */
export async function runningCard(page) {
  const { running, samples, cutSamples, hotspots, hotPath, threads } = page.run.summary.time;
  if (!hotspots.length) return null;
  const list = await pagedList(hotspots, 5, ({ text, name, self, total }) => {
    const note = `${formatShare(self / running)} · ${formatDuration(self)}`;
    const link = shareLink(self / running, note, () => page.showInFlame(name), text);
    link.title = `${formatShare(total / running)} with what it calls`;
    return link;
  });
  return card(
    "",
    `On CPU: ${formatDuration(running)}`,
    `from ${counted(samples, "sample")}, by self time`,
    list,
    hint(hotPath),
    hint(threads),
    hint(cutSamples && `The stack is cut in ${counted(cutSamples, "sample")}.`),
  );
}

/** @param {Page} page @param {Cause[]} causes @param {number} whole */
const causeList = (page, causes, whole) =>
  pagedList(causes, 3, ({ text, details, time }) => {
    const onclick = () => page.chooseSample(page.run.samples.longestWait(text));
    return element(
      "div",
      {},
      shareLink(time / whole, formatDuration(time), onclick, text),
      hint(details),
    );
  });

/** @param {Page} page */
export async function waitingCard(page) {
  const { waiting, causes, idleThreads, idle } = page.run.summary.time;
  if (!causes.length && !idle.length) return null;
  const idleTitle = `Idle: ${counted(idleThreads, "thread")} that hardly ran`;
  return card(
    "",
    causes.length ? `Waiting: ${formatDuration(waiting)}` : "No busy thread waited",
    causes.length > 0 && "summed over threads",
    await causeList(page, causes, waiting),
    idle.length > 0 && opening(idleTitle, await causeList(page, idle, Infinity)),
  );
}

/** @param {Page} page */
export function commandCard({ run }) {
  const { command } = run.summary.time;
  if (!command) return null;
  const text = element("pre", { className: "command", tabIndex: 0 }, command);
  text.onfocus = () => getSelection()?.selectAllChildren(text);
  return card(
    "",
    "To trace the top suspects",
    "leave out any that is called very often: -f never mutes",
    text,
  );
}
