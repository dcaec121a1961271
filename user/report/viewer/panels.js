// The parts of the page that are words: the heading, what needs attention, and a call's details.

const LISTED = 30;

function showHeading(run) {
  const title = printable(run.title);
  document.title = `${title} · tracer`;
  byId("title").textContent = byId("title").title = title;
  const facts = [
    counted(run.calls, "call") + (run.filtered ? " (filtered)" : ""),
    formatDuration(run.end - run.start),
    counted(run.threads, "thread"),
    run.host && printable(run.host),
    run.id && printable(run.id),
  ];
  if (run.status !== undefined) {
    byId("facts").append(element("b", { className: run.status ? "bad" : "good" }, `exit ${run.status}`));
  }
  byId("facts").append(...facts.filter((fact) => fact).map((fact) => element("span", {}, fact)));
  const probing = run.functions.reduce((sum, fn) => sum + fn.cost * (fn.count ?? 0), 0);
  const cost = probing ? `, about ${formatDuration(probing / run.calls)} a call` : "";
  byId("cost").textContent = `durations include the probes' cost${cost} · click for the slowest call`;
}

// "name(key: value, …) → outcome"
function callLine(name, { args, result, raised }) {
  const bare = (member) => (/^\[\d+\]$/.test(member.key) ? { ...member, key: undefined } : member);
  const outcome = raised ?? result;
  const list = (args?.members ?? []).map(bare).map(valueLine).join(", ");
  return `${name}(${list})${outcome ? ` → ${valueLine(outcome)}` : ""}`;
}

async function callLink(run, call, onChoose) {
  const text = callLine(run.fn(call).name, await run.describe(call));
  const duration = element("small", {}, formatDuration(run.durations[call]));
  return element("button", { className: "link", title: text, onclick: () => onChoose(call) }, duration, text);
}

function card(className, title, note, items, total) {
  const rest = total - items.length;
  if (rest > 0) items.push(element("span", { className: "link hint" }, `and ${formatCount(rest)} more`));
  return element("section", { className },
    element("h2", {}, title, note && element("small", {}, note)),
    items.length && element("ul", {}, ...items.map((item) => element("li", {}, item))));
}

async function showAttention(run, onChoose, onEvent) {
  const links = (calls) => Promise.all(calls.slice(0, LISTED).map((call) => callLink(run, call, onChoose)));
  const prose = (text) => element("span", { className: "link prose" }, text);
  const eventLink = (event) =>
    element("button", { className: "link prose", onclick: () => onEvent(event) }, printable(event.text));
  const cards = [];

  if (run.openCalls) {
    // Where each thread stands comes first, then its callers.
    const innermost = new Map();
    for (const call of run.open) {
      const other = innermost.get(run.trackOf[call]);
      if (other === undefined || run.depths[call] > run.depths[other]) innermost.set(run.trackOf[call], call);
    }
    const height = (call) => run.depths[innermost.get(run.trackOf[call])] - run.depths[call];
    const open = [...run.open].sort((a, b) => height(a) - height(b) || run.starts[a] - run.starts[b]);
    cards.push(card("warn", `${counted(run.openCalls, "call")} never returned`, "innermost first",
      await links(open), run.openCalls));
  }

  const signals = run.events.filter((event) => event.fatal);
  const failures = run.failedCalls + signals.length;
  if (failures) {
    const items = [...signals.slice(0, LISTED).map(eventLink), ...(await links(run.failed))];
    cards.push(card("bad", counted(failures, "failure"), "", items, failures));
  }

  const notes = run.notes.map(printable).map(prose);
  if (notes.length) cards.push(card("warn", "Not in this report", "", notes, notes.length));

  if (!cards.length) cards.push(card("good", run.calls ? "Every call returned, none failed, nothing was lost" : "No calls",
    run.filtered && "of those that the filters select", [], 0));
  byId("attention").replaceChildren(...cards);
}

async function detailsOf(run, call, onChoose) {
  const fn = run.fn(call), state = run.states[call];
  const about = await run.describe(call);
  const callers = run.callers(call);
  const facts = [
    ["Duration", state !== MARK && `${state === OPEN ? "over " : ""}${formatDuration(run.durations[call])}`],
    ["Start", `+${formatTick(run.starts[call], 1, run.starts[call])}`],
    ["Thread", about.thread && printable(about.thread)],
    ["Goroutine", about.goroutine],
    ["Call id", about.id],
    ["Tag", about.tag && valueLine(about.tag)],
    ["Source", fn.source && printable(fn.source)],
  ].filter(([, text]) => text);
  const block = (title, values) => values?.length
    ? [element("h3", {}, title), element("pre", {}, ...values.map((value) => element("div", {}, valueElement(value))))]
    : [];
  const links = await Promise.all(callers.slice(0, LISTED).map((caller) => callLink(run, caller, onChoose)));
  return [
    element("h2", {}, fn.name),
    fn.signature && element("p", { className: "hint" }, printable(fn.signature)),
    state in STATE_NOTES && element("b", { className: state === FAILED ? "bad" : "warn" }, STATE_NOTES[state]),
    element("dl", {}, ...facts.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)])),
    ...block(state === MARK ? "Values" : "Arguments", about.args?.members),
    ...block("Result", about.result && [about.result]),
    ...block("Raised", about.raised && [about.raised]),
    ...block("Why the end was not seen", about.why && [about.why]),
    links.length && element("h3", {}, "Called from"),
    ...links,
    callers.length > LISTED && element("p", { className: "hint" }, `and ${formatCount(callers.length - LISTED)} more`),
  ].filter((part) => part);
}
