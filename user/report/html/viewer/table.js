// The functions, sortable, each with a histogram of its durations on one logarithmic scale.
import { byId, element, span } from "viewer/dom.js";
import { counted, formatCount, formatDuration, printable } from "viewer/text.js";

/**
 * @typedef {import("viewer/run.js").Fn} Fn
 * @typedef {"count" | "failed" | "total" | "self" | "p50" | "p99" | "max"} Figure
 */

const TABLE_PAGE = 100;
/** @type {[string, Figure, (figure: number) => import("viewer/dom.js").Child][]} */
const TABLE_COLUMNS = [
  ["Calls", "count", formatCount],
  ["Failed", "failed", (count) => count > 0 && span("bad", formatCount(count))],
  ["Total", "total", formatDuration],
  ["Self", "self", formatDuration],
  ["Median", "p50", formatDuration],
  ["p99", "p99", formatDuration],
  ["Max", "max", formatDuration],
];

export class FunctionTable {
  /** @param {import("viewer/run.js").Run} run @param {(fn: Fn) => void} onChoose @param {() => void} onSort */
  constructor(run, onChoose, onSort) {
    this.functions = run.summary.functions.filter((fn) => fn.count);
    this.onChoose = onChoose;
    this.onSort = onSort;
    /** @type {Figure | "name"} */
    this.key = "total";
    this.descending = true;
    this.shown = TABLE_PAGE;
    /** @type {((fn: Fn) => boolean) | null} */
    this.matches = null;
    // A histogram is a list of [bucket, calls]; bucket N starts at 2^N nanoseconds.
    const buckets = this.functions.flatMap((fn) => (fn.histogram ?? []).map(([bucket]) => bucket));
    this.first = buckets.reduce((a, b) => Math.min(a, b), buckets[0] ?? 0);
    this.last = buckets.reduce((a, b) => Math.max(a, b), this.first + 7);
    this.render();
  }

  /**
   * Hides the functions that fail the test; null hides none.
   * @param {((fn: Fn) => boolean) | null} matches
   */
  filter(matches) {
    this.matches = matches;
    this.render();
  }

  /** @param {Figure | "name"} key */
  sortBy(key) {
    this.descending = key === this.key ? !this.descending : key !== "name";
    this.key = key;
    this.render();
    byId(`sort-${key}`).focus();
    this.onSort();
  }

  // The column's key, with "-" before it for the highest first.
  get order() {
    return (this.descending ? "-" : "") + this.key;
  }

  set order(order) {
    const key = order.replace(/^-/, "");
    this.key =
      key === "name" ? key : (TABLE_COLUMNS.find((column) => column[1] === key)?.[1] ?? "total");
    this.descending = order.startsWith("-");
    this.render();
  }

  render() {
    const { key } = this;
    /** @type {(a: Fn, b: Fn) => number} */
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
    const cells = [/** @type {const} */ (["Function", "name"]), ...TABLE_COLUMNS].map(
      ([title, key]) => {
        const button = element("button", { id: `sort-${key}` }, title);
        const cell = element("th", { onclick: () => this.sortBy(key) }, button);
        if (key === this.key)
          cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        return cell;
      },
    );
    /** @param {number} bucket */
    const edge = (bucket) => element("span", {}, formatDuration(2 ** bucket));
    const range = element("div", { className: "range" }, edge(this.first), edge(this.last + 1));
    return element("tr", {}, ...cells, element("th", { title: "Durations, logarithmic" }, range));
  }

  /** @param {Fn} fn */
  row(fn) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = fn.color;
    const name = element(
      "td",
      { title: printable(fn.signature ?? fn.name) },
      swatch,
      element("button", {}, element("code", {}, fn.name)),
      fn.muted && element("small", { className: "warn" }, "muted"),
      fn.open ? element("small", { className: "warn" }, `${formatCount(fn.open)} open`) : null,
      fn.source && element("small", {}, printable(fn.source.replace(/.*\//, ""))),
    );
    const cells = TABLE_COLUMNS.map(([, key, format]) =>
      element("td", {}, fn[key] !== undefined && format(fn[key])),
    );
    return element(
      "tr",
      { onclick: () => this.onChoose(fn) },
      name,
      ...cells,
      element("td", {}, fn.histogram && this.histogram(fn.histogram)),
    );
  }

  /** @param {number} hidden */
  moreRow(hidden) {
    const onclick = () => {
      const first = this.shown;
      this.shown *= 4;
      this.render();
      byId("functions").querySelectorAll("tbody tr")[first].querySelector("button")?.focus();
    };
    const text = `Show more (${counted(hidden, "function")} hidden)`;
    return element(
      "tr",
      { onclick },
      element("td", { colSpan: 9, className: "hint" }, element("button", {}, text)),
    );
  }

  /** @param {[number, number][]} buckets */
  histogram(buckets) {
    const title = buckets.map(
      ([bucket, calls]) => `from ${formatDuration(2 ** bucket)}: ${formatCount(calls)}`,
    );
    const canvas = element("canvas", { width: 300, height: 40, title: title.join("\n") });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const step = canvas.width / (this.last - this.first + 1);
    const most = Math.max(...buckets.map(([, calls]) => calls));
    pen.fillStyle = "#8892a655";
    pen.fillRect(0, 38, canvas.width, 2);
    pen.fillStyle = "#6c84e8";
    for (const [bucket, calls] of buckets) {
      // One slow call among a million stays visible.
      const height = Math.max(4, (38 * calls) / most);
      pen.fillRect((bucket - this.first) * step, 38 - height, Math.max(step - 2, 1), height);
    }
    return canvas;
  }
}
