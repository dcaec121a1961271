// The functions, sortable, each with a histogram of its durations on one logarithmic scale.

const TABLE_PAGE = 100;
const TABLE_COLUMNS = [
  ["Calls", "count", formatCount],
  [
    "Failed",
    "failed",
    (count) => count && element("span", { className: "bad" }, formatCount(count)),
  ],
  ["Total", "total", formatDuration],
  ["Self", "self", formatDuration],
  ["Median", "p50", formatDuration],
  ["p99", "p99", formatDuration],
  ["Max", "max", formatDuration],
];

class FunctionTable {
  constructor(run, onChoose) {
    this.functions = run.functions.filter((fn) => fn.count);
    this.onChoose = onChoose;
    this.key = "total";
    this.descending = true;
    this.shown = TABLE_PAGE;
    this.matches = null;
    // A histogram is a list of [bucket, calls]; bucket N starts at 2^N nanoseconds.
    const buckets = this.functions.flatMap((fn) => (fn.histogram ?? []).map(([bucket]) => bucket));
    this.first = buckets.reduce((a, b) => Math.min(a, b), buckets[0] ?? 0);
    this.last = buckets.reduce((a, b) => Math.max(a, b), this.first + 7);
    this.render();
  }

  // Hides the functions that fail the test; null hides none.
  filter(matches) {
    this.matches = matches;
    this.render();
  }

  sortBy(key) {
    this.descending = key === this.key ? !this.descending : key !== "name";
    this.key = key;
    this.render();
  }

  render() {
    const { key } = this;
    const order =
      key === "name"
        ? (a, b) => a.name.localeCompare(b.name)
        : (a, b) => (a[key] ?? 0) - (b[key] ?? 0);
    const functions = this.functions.filter((fn) => this.matches?.(fn) ?? true);
    functions.sort((a, b) => (this.descending ? order(b, a) : order(a, b)));
    const body = element("tbody", {}, ...functions.slice(0, this.shown).map((fn) => this.row(fn)));
    if (functions.length > this.shown) body.append(this.moreRow(functions.length - this.shown));
    byId("functions").replaceChildren(element("thead", {}, this.header()), body);
  }

  header() {
    const cells = [["Function", "name"], ...TABLE_COLUMNS].map(([title, key]) => {
      const cell = element("th", { onclick: () => this.sortBy(key) }, element("button", {}, title));
      if (key === this.key)
        cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
      return cell;
    });
    const edge = (bucket) => element("span", {}, formatDuration(2 ** bucket));
    const range = element("div", { className: "range" }, edge(this.first), edge(this.last + 1));
    return element("tr", {}, ...cells, element("th", { title: "Durations, logarithmic" }, range));
  }

  row(fn) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = fn.color;
    const name = element(
      "td",
      { title: printable(fn.signature ?? fn.name) },
      swatch,
      element("code", {}, fn.name),
      fn.muted && element("small", { className: "warn" }, "muted"),
      fn.open && element("small", { className: "warn" }, `${formatCount(fn.open)} open`),
      fn.source && element("small", {}, printable(fn.source.replace(/.*\//, ""))),
    );
    const cells = TABLE_COLUMNS.map(([, key, format]) =>
      element("td", {}, key in fn && format(fn[key])),
    );
    return element(
      "tr",
      { onclick: () => this.onChoose(fn) },
      name,
      ...cells,
      element("td", {}, fn.histogram && this.histogram(fn)),
    );
  }

  moreRow(hidden) {
    const onclick = () => {
      this.shown *= 4;
      this.render();
    };
    const text = `Show more (${counted(hidden, "function")} hidden)`;
    return element("tr", { onclick }, element("td", { colSpan: 9, className: "hint" }, text));
  }

  histogram(fn) {
    const title = fn.histogram.map(
      ([bucket, calls]) => `from ${formatDuration(2 ** bucket)}: ${formatCount(calls)}`,
    );
    const canvas = element("canvas", { width: 300, height: 40, title: title.join("\n") });
    const pen = canvas.getContext("2d");
    const step = canvas.width / (this.last - this.first + 1);
    const most = Math.max(...fn.histogram.map(([, calls]) => calls));
    pen.fillStyle = "#8892a655";
    pen.fillRect(0, 38, canvas.width, 2);
    pen.fillStyle = "#6c84e8";
    for (const [bucket, calls] of fn.histogram) {
      // One slow call among a million stays visible.
      const height = Math.max(4, (38 * calls) / most);
      pen.fillRect((bucket - this.first) * step, 38 - height, Math.max(step - 2, 1), height);
    }
    return canvas;
  }
}
