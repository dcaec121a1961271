// Time by call path, callers above their callees.
import { Chart, DIMMED, ROW } from "viewer/chart.js";
import { byId } from "viewer/dom.js";
import { firstWhere } from "viewer/run.js";
import { counted, formatDuration } from "viewer/text.js";

/**
 * @typedef {import("viewer/run.js").Fn} Fn
 * @typedef {{index: number, fn: Fn, total: number, calls: number, depth: number, offset: number,
 *   parent?: Path, children: Path[]}} Path
 */

export class Flame extends Chart {
  /** @param {import("viewer/run.js").Run} run @param {() => void} onFocus */
  constructor(run, onFocus) {
    super(byId("flame"));
    const fn = { name: "all", color: "#c9cfdb" };
    /** @type {Path} */
    this.root = { index: 0, fn, total: 0, calls: 0, depth: 0, offset: 0, children: [] };
    this.paths = [this.root];
    this.onFocus = onFocus;
    this.hint = byId("path").textContent;
    this.levels = [[this.root]];
    this.addPaths(run);
    this.focus = this.root;
    /** @type {((fn: Fn) => boolean) | null} */
    this.matches = null;
    this.setContentHeight(this.levels.length * ROW + 12);
    this.canvas.addEventListener("click", (event) => {
      this.choose(this.nodeAt(event.offsetX, event.offsetY) ?? this.root);
    });
  }

  /**
   * `paths` lists each path before those that extend it, as [depth, function, total, calls].
   * @param {import("viewer/run.js").Run} run
   */
  addPaths(run) {
    /** @param {Path} parent */
    const endOfChildren = (parent) => {
      const last = parent.children.at(-1);
      return last ? last.offset + last.total : parent.offset;
    };
    for (const [depth, number, total, calls] of run.summary.paths) {
      const parent = /** @type {Path} */ (this.levels[depth - 1].at(-1));
      const fn = run.summary.functions[number] ?? { ...this.root.fn, name: "[further calls]" };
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
    this.revealRow(6 + path.depth * ROW, 0);
    this.redraw();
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
    return `${((100 * node.total) / this.root.total).toFixed(1)}%`;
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
