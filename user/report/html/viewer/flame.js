// Time by call path, callers above their callees: that of the traced calls, or of the samples.
import { Chart, DIMMED, ROW } from "viewer/chart.js";
import { byId } from "viewer/dom.js";
import { firstWhere } from "viewer/run.js";
import { colorOf, counted, formatDuration, formatShare, printable } from "viewer/text.js";

/**
 * @typedef {import("viewer/run.js").Fn} Fn
 * @typedef {{index: number, fn: Fn, total: number, calls: number, depth: number, offset: number,
 *   parent?: Path, children: Path[]}} Path
 */

const GREY = "#c9cfdb",
  WAITING = "#f3d9a4";

/** @returns {Path} */
function newRoot() {
  const fn = { name: "all", color: GREY };
  return { index: 0, fn, total: 0, calls: 0, depth: 0, offset: 0, children: [] };
}

/**
 * Each path comes before those that extend it.
 * @param {import("viewer/run.js").Summary} summary @param {string} source
 * @returns {{depth: number, fn: Fn, total: number, calls: number}[]}
 */
function listPaths({ paths, functions, time }, source) {
  if (source !== "cpu" && source !== "wall") {
    return paths.map(([depth, number, total, calls]) => {
      const fn = functions[number] ?? { name: "[further calls]", color: GREY };
      return { depth, fn, total, calls };
    });
  }
  return time[source].map(([depth, text, total]) => {
    const name = printable(text);
    const color = name.startsWith("[waiting") ? WAITING : name[0] === "[" ? GREY : colorOf(name);
    return { depth, fn: { name, color }, total, calls: 0 };
  });
}

export class Flame extends Chart {
  /** @param {import("viewer/run.js").Run} run @param {() => void} onFocus */
  constructor(run, onFocus) {
    super(byId("flame"));
    this.summary = run.summary;
    this.onFocus = onFocus;
    this.hint = byId("path").textContent;
    this.focus = this.root = newRoot();
    this.paths = [this.root];
    this.levels = [[this.root]];
    /** @type {((fn: Fn) => boolean) | null} */
    this.matches = null;
    const { paths, time } = run.summary;
    // Those that have anything to show, with the default first.
    this.sources = Object.entries({ calls: paths, cpu: time.cpu, wall: time.wall })
      .filter(([, list]) => list.length)
      .map(([source]) => source);
    this.source = "";
    for (const source of this.sources.length > 1 ? this.sources : []) {
      byId(`flame-${source}`).hidden = false;
      byId(`flame-${source}`).onclick = () => {
        this.load(source);
        onFocus();
      };
    }
    this.canvas.addEventListener("click", (event) => {
      this.choose(this.nodeAt(event.offsetX, event.offsetY) ?? this.root);
    });
  }

  /** @param {string | null} wanted "calls", "cpu" or "wall" */
  load(wanted) {
    const source = this.sources.find((other) => other === wanted) ?? this.sources[0] ?? "calls";
    if (source === this.source) return;
    this.source = source;
    for (const other of this.sources) {
      byId(`flame-${other}`).setAttribute("aria-pressed", String(other === source));
    }
    this.root = newRoot();
    this.paths = [this.root];
    this.levels = [[this.root]];
    this.addPaths();
    this.setContentHeight(this.levels.length * ROW + 12);
    this.show(this.root);
  }

  addPaths() {
    /** @param {Path} parent */
    const endOfChildren = (parent) => {
      const last = parent.children.at(-1);
      return last ? last.offset + last.total : parent.offset;
    };
    for (const { depth, fn, total, calls } of listPaths(this.summary, this.source)) {
      const parent = /** @type {Path} */ (this.levels[depth - 1].at(-1));
      const offset = endOfChildren(parent);
      /** @type {Path} */
      const path = {
        index: this.paths.length,
        fn,
        total,
        calls,
        depth,
        offset,
        parent,
        children: [],
      };
      (this.levels[depth] ??= []).push(path);
      parent.children.push(path);
      this.paths.push(path);
    }
    this.root.total = Math.max(endOfChildren(this.root), 1);
  }

  /**
   * Gives that path the whole width.
   * @param {Path} path
   */
  show(path) {
    this.focus = path;
    byId("path").textContent = path.parent ? this.describe(path).replace("\n", ": ") : this.hint;
    this.revealPath(path);
    this.redraw();
  }

  /** @param {Path} path */
  revealPath(path) {
    this.revealRow(6 + path.depth * ROW, 0);
  }

  /** @param {Path | undefined} path */
  choose(path) {
    if (!path) return;
    this.show(path);
    this.onFocus();
  }

  keys() {
    const { focus } = this;
    const siblings = focus.parent?.children ?? [];
    const widest = () => [...focus.children].sort((a, b) => b.total - a.total)[0];
    return {
      ArrowUp: () => this.choose(focus.parent),
      ArrowDown: () => this.choose(widest()),
      ArrowLeft: () => this.choose(siblings[siblings.indexOf(focus) - 1]),
      ArrowRight: () => this.choose(siblings[siblings.indexOf(focus) + 1]),
      Escape: () => this.choose(this.root),
    };
  }

  /**
   * Dims the functions that fail the test; null dims none.
   * @param {((fn: Fn) => boolean) | null} matches
   */
  highlight(matches) {
    this.matches = matches;
    this.redraw();
  }

  /** @param {number} x @param {number} y */
  nodeAt(x, y) {
    const nodes = this.levels[Math.floor((y + this.scroller.scrollTop - 6) / ROW)] ?? [];
    const offset = this.focus.offset + ((x - 12) / (this.width - 24)) * this.focus.total;
    const node = nodes[firstWhere(nodes, (other) => other.offset + other.total > offset)];
    return node?.offset <= offset ? node : undefined;
  }

  /** @param {Path} node */
  share(node) {
    return formatShare(node.total / this.root.total);
  }

  /** @param {number} x @param {number} y */
  hover(x, y) {
    const node = this.nodeAt(x, y);
    return node ? this.describe(node) : null;
  }

  /** @param {Path} node */
  describe(node) {
    const calls = node.calls ? ` in ${counted(node.calls, "call")}` : "";
    return `${node.fn.name}\n${formatDuration(node.total)}${calls}, ${this.share(node)}`;
  }

  paint() {
    const { focus } = this,
      top = this.scroller.scrollTop,
      width = this.width - 24;
    /** @param {number} offset */
    const x = (offset) => Math.min(Math.max((offset - focus.offset) / focus.total, 0), 1) * width;
    for (
      let depth = Math.max(0, Math.floor(top / ROW) - 1);
      depth * ROW < top + this.height;
      depth++
    ) {
      for (const node of this.levels[depth] ?? []) {
        const left = x(node.offset),
          right = x(node.offset + node.total);
        if (right - left < 0.3) continue;
        const dimmed = this.matches && !this.matches(node.fn);
        this.pen.globalAlpha = dimmed ? DIMMED : depth < focus.depth ? 0.55 : 1;
        this.bar(12 + left, 6 + depth * ROW - top, right - left, node.fn.color, node.fn.name, () =>
          this.share(node),
        );
      }
    }
  }
}
