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
    run.recording && "still recording",
    run.host && printable(run.host),
    run.id && printable(run.id),
  ];
  if (run.status !== undefined) {
    byId("facts").append(
      element("b", { className: run.status ? "bad" : "good" }, `exit ${run.status}`),
    );
  }
  byId("facts").append(...facts.filter((fact) => fact).map((fact) => element("span", {}, fact)));
  const probing = run.functions.reduce((sum, fn) => sum + fn.cost * (fn.count ?? 0), 0);
  const cost = probing ? `, about ${formatDuration(probing / run.calls)} a call` : "";
  byId("cost").textContent =
    `durations include the probes' cost${cost} · click for the slowest call`;
}

// "name(key: value, …) → outcome". Of a failure, the outcome comes before the arguments.
function callLine(name, { args, result, raised }, failed) {
  const bare = (member) => (/^\[\d+\]$/.test(member.key) ? { ...member, key: undefined } : member);
  const outcome = raised ?? result;
  const arrow = outcome ? ` → ${valueLine(outcome)}` : "";
  const list = (args?.members ?? []).map(bare).map(valueLine).join(", ");
  return failed ? `${name}${arrow} (${list})` : `${name}(${list})${arrow}`;
}

async function callLink(run, call, onChoose) {
  const text = callLine(run.fn(call).name, await run.describe(call), run.states[call] === FAILED);
  const duration = element("small", {}, formatDuration(run.durations[call]));
  return element(
    "button",
    { className: "link", title: text, onclick: () => onChoose(call) },
    duration,
    text,
  );
}

function tagLink(tag) {
  const onclick = () => {
    byId("search").value = `tag:${valueLine(tag)}`;
    byId("search").dispatchEvent(new Event("input"));
  };
  return element(
    "button",
    { className: "tag", title: "Find all with this tag", onclick },
    valueLine(tag),
  );
}

function andMore(count) {
  return element("span", { className: "link hint" }, `and ${formatCount(count)} more`);
}

function card(className, title, note, items, total) {
  if (total > items.length) items.push(andMore(total - items.length));
  return element(
    "section",
    { className },
    element("h2", {}, title, note && element("small", {}, note)),
    items.length && element("ul", {}, ...items.map((item) => element("li", {}, item))),
  );
}

// Where each thread stands comes first, then their callers.
function openCallsByUrgency(run) {
  const deepest = new Map();
  for (const call of run.open) {
    deepest.set(run.trackOf[call], Math.max(run.depths[call], deepest.get(run.trackOf[call]) ?? 0));
  }
  const height = (call) => deepest.get(run.trackOf[call]) - run.depths[call];
  return [...run.open].sort((a, b) => height(a) - height(b) || run.starts[a] - run.starts[b]);
}

async function showAttention(run, onChoose, onEvent) {
  const links = (calls) =>
    Promise.all(calls.slice(0, LISTED).map((call) => callLink(run, call, onChoose)));
  const eventLink = (event) =>
    element("button", { className: "link", onclick: () => onEvent(event) }, printable(event.text));
  const cards = [];

  if (run.openCalls) {
    const title = `${counted(run.openCalls, "call")} ${run.recording ? "open" : "never returned"}`;
    const items = await links(openCallsByUrgency(run));
    cards.push(card("warn", title, "innermost first", items, run.openCalls));
  }
  const signals = run.events.filter((event) => event.fatal);
  const failures = run.failedCalls + signals.length;
  if (failures) {
    const items = [...signals.slice(0, LISTED).map(eventLink), ...(await links(run.failed))];
    cards.push(card("bad", counted(failures, "failure"), "", items, failures));
  }
  if (run.notes.length) {
    const prose = (note) => element("span", { className: "link prose" }, printable(note));
    cards.push(card("warn", "Not in this report", "", run.notes.map(prose), 0));
  }
  if (!cards.length) {
    const title = run.calls ? "No call is stuck, none failed, nothing was lost" : "No calls";
    cards.push(card("good", title, run.filtered && "of those that the filters select", [], 0));
  }
  byId("attention").replaceChildren(...cards);
}

function factList(run, call, about) {
  const fn = run.fn(call),
    state = run.states[call],
    start = run.starts[call];
  const duration = `${state === OPEN ? "over " : ""}${formatDuration(run.durations[call])}`;
  const facts = [
    [state === UNKNOWN ? "Seen for" : "Duration", state !== MARK && duration],
    ["Start", `+${formatTick(start, 1, start)}`],
    ["Thread", about.thread && printable(about.thread)],
    ["Goroutine", about.goroutine],
    ["Call id", about.id && printable(String(about.id))],
    ["Tag", about.tag && tagLink(about.tag)],
    ["Source", fn.source && printable(fn.source)],
  ];
  return element(
    "dl",
    {},
    ...facts.flatMap(([label, text]) =>
      text ? [element("dt", {}, label), element("dd", {}, text)] : [],
    ),
  );
}

function valueBlock(title, values) {
  if (!values?.length) return [];
  const lines = values.map((value) => element("div", {}, valueElement(value)));
  return [element("h3", {}, title), element("pre", {}, ...lines)];
}

async function callerList(run, call, onChoose) {
  const callers = run.callers(call);
  if (!callers.length) return [];
  const links = callers.slice(0, LISTED).map((caller) => callLink(run, caller, onChoose));
  const rest = callers.length - links.length;
  return [element("h3", {}, "Called from"), ...(await Promise.all(links)), rest && andMore(rest)];
}

async function detailsOf(run, call, onChoose) {
  const fn = run.fn(call),
    state = run.states[call];
  const about = await run.describe(call);
  return [
    element("h2", {}, fn.name),
    fn.signature && element("p", { className: "hint" }, printable(fn.signature)),
    fn.raw && element("p", { className: "warn" }, "No types: these values are raw registers."),
    state in STATE_NOTES &&
      element("b", { className: state === FAILED ? "bad" : "warn" }, STATE_NOTES[state]),
    factList(run, call, about),
    ...valueBlock(state === MARK ? "Values" : "Arguments", about.args.members),
    ...valueBlock("Result", about.result && [about.result]),
    ...valueBlock("Raised", about.raised && [about.raised]),
    ...valueBlock("Why the end was not seen", about.why && [about.why]),
    ...(await callerList(run, call, onChoose)),
  ].filter((part) => part);
}
