// Calls over time, a track for each thread. Drawing costs what the pixels cost, not the calls.

const AXIS = 24;
const TRACK_HEADER = 21;
const FOLDED_ROWS = 12;
const NARROWEST_VIEW = 50;
const MARGIN = 0.013;
const STATE_COLORS = { [FAILED]: "#ff8a93", [UNKNOWN]: "#c3c8d2", [OPEN]: "#ffcf7d" };
const STATE_NOTES = { [FAILED]: "failed", [UNKNOWN]: "end unseen", [OPEN]: "never returned" };

class Timeline extends Chart {
  constructor(run, onSelect) {
    super(byId("timeline"));
    this.run = run;
    this.onSelect = onSelect;
    this.selected = -1;
    this.tracks = run.tracks.filter((track) => track.rows.length);
    this.tracks.sort((a, b) => a.pid - b.pid || a.group - b.group);
    this.layOut();
    this.showAll();
    this.listen();
  }

  // One line for each track's header and each row that is shown.
  layOut() {
    this.lines = [];
    let y = AXIS;
    for (const track of this.tracks) {
      this.lines.push({ y, track });
      y += TRACK_HEADER + 2;
      for (const row of track.unfolded ? track.rows : track.rows.slice(0, FOLDED_ROWS)) {
        this.lines.push({ y, track, row });
        y += ROW;
      }
      y += 4;
    }
    this.setContentHeight(Math.max(y, 2 * AXIS));
  }

  listen() {
    const on = (type, handle) => this.canvas.addEventListener(type, handle, { passive: false });
    let drag = null;
    on("pointerdown", (event) => {
      drag = { x: event.clientX, y: event.clientY, from: this.from, top: this.scroller.scrollTop };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      this.pointer = event.offsetX;
      if (!drag || !event.buttons) return;
      const right = event.clientX - drag.x,
        down = event.clientY - drag.y;
      drag.moved ||= Math.hypot(right, down) > 3;
      if (!drag.moved) return;
      this.show(drag.from - (right * this.span) / this.width, this.span);
      this.scroller.scrollTop = drag.top - down;
    });
    on("pointerleave", () => (this.pointer = undefined));
    on("click", (event) => drag?.moved || this.click(event.offsetX, event.offsetY));
    on("dblclick", () => this.selected >= 0 && this.fit(this.selected));
    on("wheel", (event) => this.wheel(event));
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("zoom-all").onclick = () => this.showAll();
  }

  wheel(event) {
    const pixels = event.deltaMode ? 20 : 1;
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(event.deltaY * pixels * 0.004));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.pan((event.deltaX * pixels) / this.width);
    } else return;
    event.preventDefault();
  }

  show(from, span) {
    const length = Math.max(this.run.end - this.run.start, NARROWEST_VIEW);
    const first = this.run.start - length * MARGIN,
      whole = length * (1 + 2 * MARGIN);
    this.span = Math.min(Math.max(span, NARROWEST_VIEW), whole);
    this.from = Math.max(first, Math.min(from, first + whole - this.span));
    this.redraw();
  }

  showAll() {
    this.show(this.run.start, Infinity);
  }

  zoom(factor) {
    const anchor = (this.pointer ?? this.width / 2) / this.width;
    const span = Math.max(this.span * factor, NARROWEST_VIEW);
    this.show(this.from + anchor * (this.span - span), span);
  }

  pan(fraction) {
    this.show(this.from + fraction * this.span, this.span);
  }

  centre(start, duration, span) {
    this.show(start + duration / 2 - span / 2, span);
  }

  fit(call) {
    const duration = this.run.durations[call];
    this.centre(this.run.starts[call], duration, duration ? duration * 1.1 : this.span / 4);
  }

  // Moves the view no more than it takes to see the call.
  reveal(call) {
    const { run } = this;
    const start = run.starts[call],
      duration = run.durations[call];
    if (duration && duration < this.span / 200) this.centre(start, duration, duration * 12);
    else if (start > this.from + this.span || start + duration < this.from) {
      this.centre(start, duration, Math.max(this.span, duration * 1.1));
    }
    const track = run.tracks[run.trackOf[call]];
    const depth = run.states[call] === MARK ? -1 : run.depths[call];
    const find = () => this.lines.find((line) => line.track === track && line.row?.depth === depth);
    if (!find()) {
      track.unfolded = true;
      this.layOut();
    }
    const { y } = find(),
      top = this.scroller.scrollTop;
    if (y < top + AXIS || y + ROW > top + this.height)
      this.scroller.scrollTop = y - this.height / 2;
  }

  select(call) {
    this.selected = call;
    this.redraw();
  }

  // Dims all but the flagged calls; null dims none.
  highlight(flags) {
    for (const { rows } of this.tracks) {
      for (const row of rows) row.matches = flags && row.calls.filter((call) => flags[call]);
    }
    this.redraw();
  }

  lineAt(y) {
    const top = this.scroller.scrollTop;
    return y < AXIS
      ? undefined
      : this.lines[firstWhere(this.lines, (line) => line.y > y + top) - 1];
  }

  // The call under the pointer, else one within a few pixels, else -1.
  callAt(x, y) {
    const { run } = this;
    const calls = this.lineAt(y)?.row?.calls ?? [];
    const time = this.from + (x * this.span) / this.width;
    const after = firstWhere(calls, (call) => run.starts[call] > time);
    const distance = (call) =>
      call === undefined ? Infinity : Math.max(run.starts[call] - time, time - run.endOf(call));
    const nearest = calls[distance(calls[after - 1]) <= distance(calls[after]) ? after - 1 : after];
    return distance(nearest) <= (5 * this.span) / this.width ? nearest : -1;
  }

  click(x, y) {
    const line = this.lineAt(y);
    if (line && !line.row) {
      line.track.unfolded = !line.track.unfolded;
      this.layOut();
      return;
    }
    const call = this.callAt(x, y);
    if (call >= 0) this.onSelect(call);
  }

  hover(x, y) {
    if (y < AXIS) {
      const near = (event) => x > this.x(event.t) - 6 && x < this.x(event.t + event.d) + 6;
      return this.run.events
        .filter(near)
        .slice(0, 5)
        .map((e) => printable(e.text))
        .join("\n");
    }
    const call = this.callAt(x, y);
    return call < 0 ? null : `${this.run.fn(call).name}\n${this.note(call)}`;
  }

  note(call) {
    const state = this.run.states[call];
    if (state === MARK) return "mark";
    const duration = formatDuration(this.run.durations[call]);
    return state === RETURNED ? duration : `${duration}, ${STATE_NOTES[state]}`;
  }

  x(time) {
    return (time - this.from) * this.scale;
  }

  paint() {
    const top = this.scroller.scrollTop;
    this.right = this.width;
    this.scale = this.right / this.span;
    const ticks = this.ticks();
    this.pen.fillStyle = this.theme.band;
    for (const { x } of ticks) this.pen.fillRect(x, 0, 1, this.height);
    for (let i = firstWhere(this.lines, (line) => line.y + ROW > top); i < this.lines.length; i++) {
      const { y, track, row } = this.lines[i];
      if (y > top + this.height) break;
      if (row) this.paintRow(row, y - top);
      else this.paintHeader(track, y - top);
    }
    this.paintAxis(ticks);
    this.paintEvents();
  }

  ticks() {
    const least = 120 / this.scale;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, [1, 2, 5, 10].find((times) => times * power >= least) * power);
    const ticks = [],
      last = this.from + this.span;
    for (
      let i = Math.max(0, Math.ceil(this.from / step));
      i * step < last && ticks.length < 100;
      i++
    ) {
      ticks.push({ x: Math.round(this.x(i * step)), label: formatTick(i * step, step, last) });
    }
    return ticks;
  }

  paintAxis(ticks) {
    const { pen, theme } = this;
    pen.fillStyle = theme.panel;
    pen.fillRect(0, 0, this.right, AXIS);
    for (const { x, label } of ticks) {
      pen.fillStyle = theme.line;
      pen.fillRect(x, 0, 1, AXIS);
      pen.fillStyle = theme.faint;
      pen.fillText(label, x + 5, AXIS / 2);
    }
  }

  paintHeader(track, y) {
    const { pen, theme } = this;
    const hidden = track.rows.length - FOLDED_ROWS;
    const fold =
      hidden <= 0 ? "" : track.unfolded ? "  ▴ fold" : `  ▾ ${counted(hidden, "more level")}`;
    const name = printable(track.name);
    pen.save();
    pen.fillStyle = theme.band;
    pen.fillRect(0, y, this.right, TRACK_HEADER);
    pen.font = `600 11px ${theme.sans}`;
    pen.fillStyle = theme.text;
    pen.fillText(name, 12, y + TRACK_HEADER / 2 + 1);
    const x = 20 + pen.measureText(name).width;
    pen.font = `11px ${theme.sans}`;
    pen.fillStyle = theme.faint;
    pen.fillText(printable(track.process) + fold, x, y + TRACK_HEADER / 2 + 1);
    pen.restore();
  }

  paintRow(row, y) {
    const { pen, run, selected } = this;
    pen.globalAlpha = row.matches ? DIMMED : 1;
    this.paintCalls(row.calls, y, 1);
    pen.globalAlpha = 1;
    // Painted again, so that none is hidden by the neighbours that share its pixel.
    this.paintCalls(row.matches ?? row.failed, y, 2);
    if (selected < 0) return;
    const at = firstWhere(row.calls, (call) => run.starts[call] >= run.starts[selected]);
    if (row.calls[at] !== selected) return;
    const pad = run.states[selected] === MARK ? 7 : 0;
    const left = Math.max(this.x(run.starts[selected]) - pad, -2);
    const right = Math.min(this.x(run.endOf(selected)) + pad, this.right + 2);
    pen.strokeStyle = this.theme.text;
    pen.lineWidth = 2;
    if (right >= left) pen.strokeRect(left, y, Math.max(right - left - 1, 2), ROW - 1);
  }

  paintCalls(calls, y, leastWidth) {
    const { run } = this;
    let at = firstWhere(calls, (call) => run.endOf(call) >= this.from);
    while (at < calls.length) {
      const call = calls[at];
      const left = Math.max(0, Math.floor(this.x(run.starts[call])));
      if (left > this.right) break;
      const right = Math.max(left + leastWidth, Math.min(this.x(run.endOf(call)), this.right + 1));
      const { name, color } = run.fn(call),
        state = run.states[call];
      if (state === MARK) this.paintMark(left, y, name, calls[at + 1]);
      else
        this.bar(left, y, right - left, STATE_COLORS[state] ?? color, name, () => this.note(call));
      const painted = this.from + Math.floor(right) / this.scale;
      at = firstWhere(calls, (next) => run.endOf(next) >= painted, at + 1);
    }
  }

  paintMark(x, y, name, next) {
    const { pen } = this,
      middle = y + ROW / 2;
    pen.fillStyle = this.theme.accent;
    pen.fill(new Path2D(`M${x} ${middle - 5}l5 5l-5 5l-5 -5z`));
    const room = (next === undefined ? Infinity : this.x(this.run.starts[next])) - x - 16;
    if (name.length * this.characterWidth < room) pen.fillText(name, x + 8, middle);
  }

  // Signals, losses, pauses and the like cross every track.
  paintEvents() {
    const { pen } = this;
    for (const event of this.run.events) {
      const left = Math.max(this.x(event.t), -10);
      const right = Math.min(this.x(event.t + event.d), this.right + 10);
      if (right < left) continue;
      pen.fillStyle = event.fatal ? this.theme.bad : this.theme.warn;
      pen.fill(new Path2D(`M${left - 5} ${AXIS - 7}H${right + 5}l-5 7H${left}z`));
      pen.globalAlpha = right - left > 2 ? 0.12 : 0.6;
      pen.fillRect(left - 0.5, AXIS, Math.max(right - left, 1), this.height);
      pen.globalAlpha = 1;
    }
  }
}
