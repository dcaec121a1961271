// The panel on the chosen call, sample or wait.
import { frameList, shareLink } from "viewer/cards.js";
import { element } from "viewer/dom.js";
import { callLink, pagedList } from "viewer/links.js";
import { FAILED, MARK, NO_CALL, OPEN, STATE_NOTES, UNKNOWN } from "viewer/run.js";
import { RUNNING } from "viewer/samples.js";
import { formatCount, formatDuration, formatTick, printable } from "viewer/text.js";
import { valueElement, valueLine } from "viewer/values.js";

/**
 * @typedef {import("viewer/dom.js").Child} Child
 * @typedef {import("viewer/links.js").Page} Page
 * @typedef {import("viewer/values.js").Value} Value
 */

const LISTED = 12;

/** @param {Page} page @param {Value} tag */
function tagLink(page, tag) {
  const onclick = () => page.find(`tag:${valueLine(tag)}`);
  const properties = { className: "tag", title: "Find all with this tag", onclick };
  return element("button", properties, valueLine(tag));
}

/** @param {string} text */
const hint = (text) => element("p", { className: "hint" }, text);

/**
 * Leaves out those that have no value.
 * @param {[string, Child][]} facts
 */
function factsElement(facts) {
  const given = facts.filter(([, text]) => text);
  return element(
    "dl",
    {},
    ...given.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]),
  );
}

/**
 * @param {Page} page @param {number} call
 * @param {Awaited<ReturnType<Page["run"]["describe"]>>} about
 */
function factList(page, call, about) {
  const { run } = page;
  const { source } = run.fn(call),
    state = run.states[call],
    start = run.starts[call];
  const duration = `${state === OPEN ? "over " : ""}${formatDuration(run.durations[call])}`;
  return factsElement([
    [state === UNKNOWN ? "Seen for" : "Duration", state !== MARK && duration],
    ["Busy", about.busy && formatDuration(1e9 * Number(about.busy.text))],
    ["Suspended", about.suspended && formatDuration(1e9 * Number(about.suspended.text))],
    ["Polls", about.polls?.text],
    ["Blocked", about.blocked && formatDuration(1e9 * Number(about.blocked.text))],
    ["Queued", about.queued && formatDuration(1e9 * Number(about.queued.text))],
    ["Start", `+${formatTick(start, 1, start)}`],
    ["Thread", printable(about.thread)],
    ["Goroutine", about.goroutine?.toString()],
    ["Call id", printable(String(about.id ?? ""))],
    ["Tag", about.tag && tagLink(page, about.tag)],
    ["Source", source && printable(source)],
  ]);
}

/** @param {string} title @param {(Value | undefined)[]} values */
function valueBlock(title, values) {
  const lines = values.flatMap((value) => (value ? element("div", {}, valueElement(value)) : []));
  return lines.length ? [element("h3", {}, title), element("pre", {}, ...lines)] : [];
}

/** @param {Page} page @param {string} title @param {number[]} calls */
async function callBlock(page, title, calls) {
  if (!calls.length) return [];
  return [element("h3", {}, title), await pagedList(calls, LISTED, (call) => callLink(page, call))];
}

/** @param {Page} page @param {number} call */
function calleeBlock(page, call) {
  const { durations } = page.run;
  const callees = page.run.callees(call);
  if (callees.length <= LISTED + 1) return callBlock(page, "Calls", callees);
  callees.sort((a, b) => durations[b] - durations[a]);
  return callBlock(page, `${formatCount(callees.length)} calls, longest first`, callees);
}

/** @param {Page} page @param {number} call */
async function timeBlock(page, call) {
  const { run } = page;
  const shares = run.samples.shares(run.samplesOf(call));
  if (!shares.length) return [];
  const whole = shares.reduce((sum, { time }) => sum + time, 0);
  const list = await pagedList(shares, 5, ({ title, time, longest }) =>
    shareLink(time / whole, formatDuration(time), () => page.chooseSample(longest), title),
  );
  return [element("h3", {}, "Where its time went"), list];
}

/** @param {string[]} frames */
const stackBlock = (frames) =>
  frames.length ? [element("h3", {}, "Stack"), frameList(frames)] : [];

/** @param {import("viewer/run.js").Run} run @param {number} call */
function stateElement(run, call) {
  const state = run.states[call];
  if (!(state in STATE_NOTES)) return null;
  const signal = run.summary.lanes.find((lane) => lane.serials[0] === run.serials[call])?.signal;
  const className = state === FAILED || signal ? "bad" : "warn";
  return element("b", { className }, STATE_NOTES[state], signal && `: got ${signal}`);
}

/** @param {Page} page @param {number} call */
export async function detailsOf(page, call) {
  if (call === NO_CALL) {
    return hint(
      page.run.size
        ? "Choose a call to see its arguments and result."
        : "Choose a sample or a wait to see its stack.",
    );
  }
  const { run } = page;
  const fn = run.fn(call),
    about = await run.describe(call);
  return element(
    "div",
    {},
    element("h2", {}, fn.name),
    fn.signature && hint(printable(fn.signature)),
    fn.registers &&
      element("p", { className: "warn" }, "No types: these values are raw registers."),
    stateElement(run, call),
    run.onlyCaller[call] > 0 && hint("It is in this page only as the caller of another call."),
    factList(page, call, about),
    ...valueBlock(run.states[call] === MARK ? "Values" : "Arguments", about.args.members),
    ...valueBlock("Error", [about.err]),
    ...valueBlock("Result", [about.result]),
    ...valueBlock("errno", [about.errno]),
    ...valueBlock("Outputs", about.outputs?.members ?? []),
    ...valueBlock("Raised", [about.raised]),
    ...valueBlock("Why the end was not seen", [about.why]),
    ...(await timeBlock(page, call)),
    ...(await callBlock(page, "Called from", run.callers(call))),
    ...(await calleeBlock(page, call)),
    ...stackBlock(run.samples.frames(about.stack ?? -1)),
  );
}

/** @param {Page} page @param {number} sample */
export async function detailsOfSample(page, sample) {
  const { run } = page,
    { samples } = run;
  const start = samples.starts[sample],
    count = samples.counts[sample],
    running = samples.activity(sample) === RUNNING;
  const track = run.summary.tracks[samples.trackOf[sample]],
    waker = samples.isInterval(sample) && run.wakerTrack(sample);
  /** @param {import("viewer/run.js").Track} where @param {number} time */
  const callAt = (where, time) => [run.callAtTime(where, time)].filter((call) => call !== NO_CALL);
  const duration = formatDuration(samples.durations[sample]);
  return element(
    "div",
    {},
    element("h2", {}, samples.title(sample).split(": ")[0]),
    !count && element("b", { className: "warn" }, "It had not ended."),
    factsElement([
      [running ? "Stands for" : "Duration", duration],
      ["Sum of", count > 1 && `${formatCount(count)} short waits`],
      ["Start", `+${formatTick(start, 1, start)}`],
      ["Thread", printable(`${track.thread} ${track.name}`)],
      ["Woken by", samples.waker(sample)],
    ]),
    ...(await callBlock(page, "In the call", callAt(track, start))),
    ...(await callBlock(
      page,
      "The waker was in",
      waker ? callAt(waker, samples.endOf(sample)) : [],
    )),
    ...stackBlock(samples.frames(samples.stackOf(sample))),
  );
}
