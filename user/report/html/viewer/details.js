// The panel on the chosen call.
import { element } from "viewer/dom.js";
import { callLink, pagedList } from "viewer/links.js";
import { FAILED, MARK, NO_CALL, OPEN, STATE_NOTES, UNKNOWN } from "viewer/run.js";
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
  /** @type {[string, Child][]} */
  const facts = [
    [state === UNKNOWN ? "Seen for" : "Duration", state !== MARK && duration],
    ["Start", `+${formatTick(start, 1, start)}`],
    ["Thread", printable(about.thread)],
    ["Goroutine", about.goroutine?.toString()],
    ["Call id", printable(String(about.id ?? ""))],
    ["Tag", about.tag && tagLink(page, about.tag)],
    ["Source", source && printable(source)],
  ];
  const given = facts.filter(([, text]) => text);
  return element(
    "dl",
    {},
    ...given.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]),
  );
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
  /** @param {string} text */
  const hint = (text) => element("p", { className: "hint" }, text);
  if (call === NO_CALL) return hint("Choose a call to see its arguments and result.");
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
    ...valueBlock("Result", [about.result]),
    ...valueBlock("Raised", [about.raised]),
    ...valueBlock("Why the end was not seen", [about.why]),
    ...(await callBlock(page, "Called from", run.callers(call))),
    ...(await calleeBlock(page, call)),
  );
}
