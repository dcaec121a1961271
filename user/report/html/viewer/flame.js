// Time by call path, callers above their callees.

class Flame extends Chart {
  constructor(run) {
    super(byId("flame"));
    this.root = { fn: { name: "all", color: "#c9cfdb" }, total: 0, depth: 0, offset: 0, used: 0 };
    this.levels = [[this.root]];
    this.addPaths(run);
    this.focus = this.root;
    this.matches = null;
    this.setContentHeight(this.levels.length * ROW + 12);
    this.canvas.addEventListener("click", (event) => {
      this.focus = this.nodeAt(event.offsetX, event.offsetY) ?? this.root;
      this.redraw();
    });
  }

  // `paths` lists each path before those that extend it, as [depth, function, total, calls].
  addPaths(run) {
    for (const [depth, index, total, calls] of run.paths) {
      const parent = this.levels[depth - 1].at(-1);
      const offset = parent.offset + parent.used;
      const fn = run.functions[index] ?? { ...this.root.fn, name: "[further calls]" };
      (this.levels[depth] ??= []).push({ fn, total, calls, depth, offset, used: 0 });
      parent.used += total;
    }
    this.root.total = Math.max(this.root.used, 1);
  }

  // Dims the functions that fail the test; null dims none.
  highlight(matches) {
    this.matches = matches;
    this.redraw();
  }

  nodeAt(x, y) {
    const nodes = this.levels[Math.floor((y + this.scroller.scrollTop - 6) / ROW)] ?? [];
    const offset = this.focus.offset + ((x - 12) / (this.width - 24)) * this.focus.total;
    const node = nodes[firstWhere(nodes, (other) => other.offset + other.total > offset)];
    return node?.offset <= offset ? node : undefined;
  }

  share(node) {
    return `${((100 * node.total) / this.root.total).toFixed(1)}%`;
  }

  hover(x, y) {
    const node = this.nodeAt(x, y);
    if (!node) return null;
    const calls = node.calls ? ` in ${counted(node.calls, "call")}` : "";
    return `${node.fn.name}\n${formatDuration(node.total)}${calls}, ${this.share(node)}`;
  }

  paint() {
    const { focus } = this,
      top = this.scroller.scrollTop,
      width = this.width - 24;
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
