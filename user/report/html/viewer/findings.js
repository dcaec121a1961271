// What the page leads with: all that is stuck, failed, slow or missing.
import { card, frameList, opening, prose } from "viewer/cards.js";
import { byId, element, span } from "viewer/dom.js";
import { callLink, pagedList } from "viewer/links.js";
import { NO_CALL } from "viewer/run.js";
import { counted, formatCount, formatDuration, printable } from "viewer/text.js";
import { commandCard, runningCard, waitingCard } from "viewer/time.js";
import { eventText } from "viewer/timeline.js";

/**
 * @typedef {import("viewer/run.js").Place} Place
 * @typedef {import("viewer/links.js").Page} Page
 */

const LISTED = 4;

/**
 * Sets the options in a sentence apart, which also keeps a line from breaking at their dashes.
 * @param {string} text
 */
const withFlags = (text) =>
  text
    .split(/((?<=[ (])--?[a-z][a-z-]*)/)
    .map((part, i) => (i % 2 ? element("code", {}, part) : part));

/**
 * A frame that is a traced call leads to it.
 * @param {Page} page @param {Place} place
 */
function framesElement(page, { frames, cut }) {
  const lines = frames.map(({ text, serial }) => {
    const call = serial === undefined ? NO_CALL : page.run.withSerial(serial);
    const onclick = () => page.choose(call);
    return call === NO_CALL ? text : element("button", { className: "link more", onclick }, text);
  });
  return element("div", {}, frameList(lines), cut && prose(`The stack is cut: ${cut}`));
}

/**
 * In brief, and when opened with a line for each frame.
 * @param {Page} page @param {Place | undefined} place
 */
function placeElement(page, place, prefix = "") {
  if (!place?.frames.length) return place?.brief && prose(prefix + place.brief);
  return opening(prefix + place.brief, framesElement(page, place));
}

/** @param {Page} page */
async function crashesCard(page) {
  const { crashes } = page.run.summary;
  if (!crashes.length) return null;
  const list = await pagedList(crashes, 1, ({ name, signal, address, place }) => {
    const cause = ` got ${signal}${address ? ` at address ${address}` : ""}`;
    const who = prose(element("b", {}, name), element("b", { className: "bad" }, cause));
    return element("div", {}, who, framesElement(page, place));
  });
  return card("bad", "Crashed", null, list);
}

/** @param {Page} page */
async function deadlocksCard(page) {
  const { deadlocks } = page.run.summary;
  if (!deadlocks.length) return null;
  const list = await pagedList(deadlocks.flat(), LISTED, ({ name, place }) => {
    const who = prose(element("b", {}, name), span("bad", ` ${place.mutex}`));
    return element("div", {}, who, placeElement(page, place));
  });
  const title = deadlocks.length > 1 ? counted(deadlocks.length, "deadlock") : "Deadlock";
  return card("bad", title, "these threads wait for each other", list);
}

/** @param {Page} page @param {import("viewer/run.js").RunEvent} event */
const eventLink = (page, event) =>
  element("button", { className: "link", onclick: () => page.showEvent(event) }, eventText(event));

/** @param {Page} page @param {import("viewer/run.js").Lane} lane */
async function laneElement(page, lane) {
  const calls = lane.serials.map((serial) => page.run.withSerial(serial));
  return element(
    "div",
    {},
    prose(
      element("b", {}, lane.name),
      lane.signal && element("b", { className: "bad" }, ` got ${lane.signal}`),
      lane.hung && span("warn", " passed --hang-after"),
      lane.place?.mutex && span("warn", ` and ${lane.place.mutex}`),
    ),
    placeElement(page, lane.place),
    await pagedList(
      calls.filter((call) => call !== NO_CALL),
      page.run.summary.lanes.length > 1 ? 2 : LISTED,
      (call) => callLink(page, call),
    ),
  );
}

/** @param {Page} page */
async function openCard(page) {
  const { lanes, openCalls, recording } = page.run.summary;
  if (!openCalls) return null;
  return card(
    lanes[0].signal ? "bad" : "warn",
    `${counted(openCalls, "call")} ${recording ? "not yet returned" : "never returned"}`,
    "innermost first",
    await pagedList(lanes, LISTED, (lane) => laneElement(page, lane)),
  );
}

/** @param {Page} page @param {import("viewer/run.js").Stack} stack */
function stackElement(page, { threads, place, waitsForLock }) {
  const more = threads.length > 1 ? ` and ${formatCount(threads.length - 1)} more` : "";
  const who = span(
    "",
    element("b", {}, threads[0] + more),
    waitsForLock && span("warn", ` ${place.mutex || "waits for a lock"}`),
  );
  return element(
    "div",
    {},
    more ? opening(who, prose(threads.join(", "))) : prose(who),
    placeElement(page, place),
  );
}

/** @param {Page} page */
async function stacksCard(page) {
  const { stacks, stacksTitle } = page.run.summary;
  if (!stacks.length) return null;
  const list = await pagedList(stacks, LISTED, (stack) => stackElement(page, stack));
  return card("warn", stacksTitle, "open one for its whole stack", list);
}

/** @param {Page} page */
async function hangsCard(page) {
  const { hangs, hangCount } = page.run.summary;
  if (!hangCount) return null;
  const list = await pagedList(hangs, LISTED, async ({ serial, text, place }) => {
    const call = page.run.withSerial(serial);
    const link = call === NO_CALL ? prose(text) : await callLink(page, call);
    return element("div", {}, link, placeElement(page, place, "was "));
  });
  return card("warn", `${counted(hangCount, "call")} hung, then ended`, null, list);
}

/** @param {Page} page */
async function failuresCard(page) {
  const { events, failedCalls, status } = page.run.summary;
  const signals = events.filter((event) => event.fatal);
  const failures = failedCalls + signals.length,
    absent = failedCalls - page.run.failed.length;
  if (!failures)
    return status ? card("bad", `The program exited with status ${status}`, null) : null;
  return card(
    "bad",
    counted(failures, "failure"),
    null,
    await pagedList(signals, LISTED, (event) => eventLink(page, event)),
    await pagedList(page.run.failed, LISTED, (call) => callLink(page, call)),
    absent > 0 &&
      prose(`${formatCount(absent)} are not in this page: see tracer trace --outcome failed`),
  );
}

/** @param {Page} page */
async function missingCard(page) {
  const { notes, events } = page.run.summary;
  if (!notes.length) return null;
  const others = events.filter((event) => !event.fatal);
  return card(
    "warn",
    "Not in this report",
    null,
    ...notes.map((note) => prose(...withFlags(printable(note)))),
    others.length > 0 &&
      opening("When", await pagedList(others, LISTED, (event) => eventLink(page, event))),
  );
}

/** @param {Page} page */
async function slowestCard(page) {
  const slowest = page.run.summary.slowest
    .map(({ serial, usual }) => ({ call: page.run.withSerial(serial), usual }))
    .filter(({ call }) => call !== NO_CALL);
  if (!slowest.length) return null;
  const list = await pagedList(slowest, LISTED, ({ call, usual }) =>
    callLink(page, call, usual ? `, usually ${formatDuration(usual)}` : ""),
  );
  return card("", "Slowest calls", null, list);
}

/**
 * Only a whole record of a whole run can show that all is well.
 * @param {import("viewer/run.js").Summary} summary
 */
function quietCard({ calls, filtered, recording, time }) {
  if (!calls && time.wall.length) return null;
  if (filtered)
    return card("", `The filters select no ${calls ? "stuck or failed " : ""}call`, null);
  if (!calls) return card("", "No calls", null);
  if (recording) return card("", "No call has failed so far", "the run is still recording");
  return card("good", "No call is stuck, none failed, nothing was lost", null);
}

/** @param {Page} page */
export async function showFindings(page) {
  const { summary } = page.run;
  /** @param {((page: Page) => Promise<HTMLElement | null>)[]} makers */
  const make = async (...makers) =>
    (await Promise.all(makers.map((maker) => maker(page)))).filter((made) => made);
  const time = await make(runningCard, waitingCard);
  const trouble = await make(
    crashesCard,
    deadlocksCard,
    openCard,
    stacksCard,
    hangsCard,
    failuresCard,
    missingCard,
  );
  const cards = [
    ...(summary.urgent ? [...trouble, ...time] : [...time, ...trouble]),
    trouble.length ? null : quietCard(summary),
    await slowestCard(page),
    commandCard(page),
  ];
  byId("attention").replaceChildren(...cards.filter((made) => made !== null));
}

/**
 * The call to open on: the one that crashed, else the last on a thread that crashed outside any,
 * else the most urgent of those that are open, hung or failed.
 * @param {import("viewer/run.js").Run} run
 */
export function firstCall(run) {
  const { lanes, events, tracks, hangs } = run.summary;
  const thread = events.find((event) => event.fatal)?.thread;
  if (thread && !lanes[0]?.signal) {
    const last = run.inOrder.findLast((call) => tracks[run.trackOf[call]].thread === thread);
    if (last !== undefined) return last;
  }
  const serial = lanes[0]?.serials[0] ?? hangs[0]?.serial;
  return serial === undefined ? (run.failed[0] ?? NO_CALL) : run.withSerial(serial);
}
