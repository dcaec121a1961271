// Joins the views: one selected call and one search, shown in all of them.

class Viewer {
  constructor(run) {
    this.run = run;
    this.matches = [];
    this.choose = this.choose.bind(this);
    this.timeline = new Timeline(run, (call) => this.select(call));
    this.flame = new Flame(run);
    this.table = new FunctionTable(run, (fn) => this.chooseSlowest(fn));
    const box = byId("search");
    box.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.search(box.value), 150);
    });
    box.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.stepMatch(event.shiftKey ? -1 : 1);
    });
    document.addEventListener("keydown", (event) => this.key(event));
  }

  key(event) {
    if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
    const { timeline } = this;
    const action = {
      "/": () => byId("search").focus(),
      w: () => timeline.zoom(0.7),
      s: () => timeline.zoom(1 / 0.7),
      a: () => timeline.pan(-0.15),
      d: () => timeline.pan(0.15),
      0: () => timeline.showAll(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  select(call) {
    this.timeline.select(call);
    this.selecting = detailsOf(this.run, call, this.choose).then((details) => {
      if (this.timeline.selected === call) byId("details").replaceChildren(...details);
    });
  }

  choose(call) {
    this.timeline.reveal(call);
    this.select(call);
  }

  chooseSlowest(fn) {
    const { run } = this;
    let slowest = -1;
    for (let call = 0; call < run.entries; call++) {
      if (run.fn(call) !== fn) continue;
      if (slowest < 0 || run.durations[call] > run.durations[slowest]) slowest = call;
    }
    if (slowest >= 0) this.choose(slowest);
  }

  async search(text) {
    const { run } = this;
    byId("matches").textContent = text && "searching…";
    const flags = text ? await run.search(text, () => byId("search").value === text) : null;
    if (text && !flags) return;
    const functions = new Set();
    this.matches = [];
    flags?.forEach((flag, call) => {
      if (!flag) return;
      this.matches.push(call);
      functions.add(run.fn(call));
    });
    this.matches.sort((a, b) => run.starts[a] - run.starts[b]);
    this.matchAt = -1;
    const test =
      flags && ((fn) => functions.has(fn) || fn.name.toLowerCase().includes(text.toLowerCase()));
    this.timeline.highlight(flags);
    this.flame.highlight(test);
    this.table.filter(test);
    byId("matches").textContent = text && `${formatCount(this.matches.length)} found ↵`;
  }

  stepMatch(step) {
    const count = this.matches.length;
    if (!count) return;
    this.matchAt = (Math.max(this.matchAt + step, -1) + count) % count;
    byId("matches").textContent = `${formatCount(this.matchAt + 1)} of ${formatCount(count)}`;
    this.choose(this.matches[this.matchAt]);
  }
}

async function main() {
  const run = await Run.load();
  const viewer = (window.viewer = new Viewer(run));
  const { timeline } = viewer;
  showHeading(run);
  await showAttention(run, viewer.choose, (event) =>
    timeline.centre(event.t, event.d, Math.max(event.d * 1.5, (run.end - run.start) / 20)),
  );
  const first = openCallsByUrgency(run)[0] ?? run.failed[0];
  if (first !== undefined) viewer.select(first);
  document.body.dataset.state = "ready";
}

main().catch((error) => {
  byId("title").textContent = `This report can't be shown: ${error.message}`;
  document.body.dataset.state = "broken";
});
