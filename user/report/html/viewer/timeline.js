// Calls over time, a track for each thread. Drawing costs what the pixels cost, not the calls.
import { paintActivity, paintWakeUps, sampleAt } from "viewer/activity.js";
import { Chart, DIMMED, ROW } from "viewer/chart.js";
import { byId } from "viewer/dom.js";
import {
  FAILED,
  MARK,
  NO_CALL,
  OPEN,
  RETURNED,
  STATE_NOTES,
  UNKNOWN,
  firstWhere,
} from "viewer/run.js";
import { NO_SAMPLE } from "viewer/samples.js";
import { counted, formatDuration, formatTick, printable } from "viewer/text.js";

/**
 * @typedef {import("viewer/run.js").Row} Row
 * @typedef {import("viewer/run.js").Track} Track
 * @typedef {{click(call: number): void, step(call: number): void, move(): void,
 *   clickSample(sample: number): void, stepSample(sample: number): void}} Listener
 * @typedef {{y: number, track: Track, row?: Row, isActivity?: boolean}} Line
 */

const AXIS = 24;
const TRACK_HEADER = 21;
const FOLDED_ROWS = 12;
const NARROWEST_VIEW = 50;
const MARGIN = 0.013;
const ONLY_CALLER_ALPHA = 0.4;
/** @type {Record<number, string>} */
const STATE_COLORS = { [FAILED]: "#ff8a93", [UNKNOWN]: "#c3c8d2", [OPEN]: "#ffcf7d" };

/** @param {import("viewer/run.js").RunEvent} event */
export const eventText = ({ text, moreMuted }) =>
  printable(text) + (moreMuted ? ` and ${counted(moreMuted, "more function")}` : "");

export class Timeline extends Chart {
  /** @param {import("viewer/run.js").Run} run @param {Listener} listener */
  constructor(run, listener) {
    super(byId("timeline"));
    this.run = run;
    this.listener = listener;
    this.selected = NO_CALL;
    this.selectedSample = NO_SAMPLE;
    this.from = this.span = this.scale = this.right = 0;
    /** @type {number | undefined} */
    this.pointer = undefined;
    /** @type {Line[]} */
    this.lines = [];
    /** @type {Map<Track, Line>} */
    this.activityLines = new Map();
    this.tracks = run.summary.tracks.filter(
      (track) => track.rows.length || track.activity.all.length,
    );
    this.tracks.sort((a, b) => a.pid - b.pid || a.group - b.group);
    this.layOut();
    this.showAll();
    this.listen();
  }

  // One line for each track's header, its activity, and each row that is shown.
  layOut() {
    this.lines = [];
    let y = AXIS;
    for (const track of this.tracks) {
      this.lines.push({ y, track });
      y += TRACK_HEADER + 2;
      if (track.activity.all.length) {
        const line = { y, track, isActivity: true };
        this.lines.push(line);
        this.activityLines.set(track, line);
        y += ROW + 2;
      }
      for (const row of track.unfolded ? track.rows : track.rows.slice(0, FOLDED_ROWS)) {
        this.lines.push({ y, track, row });
        y += ROW;
      }
      y += 4;
    }
    this.setContentHeight(Math.max(y, 2 * AXIS));
  }

  listen() {
    const on = this.canvas.addEventListener.bind(this.canvas);
    /** @type {{x: number, y: number, from: number, top: number, moved?: boolean} | null} */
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
    on("dblclick", () => this.fitSelected());
    on("wheel", (event) => this.wheel(event), { passive: false });
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("zoom-all").onclick = () => this.showAll();
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const pixels = event.deltaMode ? 20 : 1;
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(event.deltaY * pixels * 0.004));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.pan((event.deltaX * pixels) / this.width);
    } else return;
    event.preventDefault();
  }

  /** @param {number} from @param {number} span */
  show(from, span) {
    const length = Math.max(this.run.summary.end - this.run.summary.start, NARROWEST_VIEW);
    const first = this.run.summary.start - length * MARGIN,
      whole = length * (1 + 2 * MARGIN);
    this.span = Math.min(Math.max(span, NARROWEST_VIEW), whole);
    this.from = Math.max(first, Math.min(from, first + whole - this.span));
    this.isWhole = this.span === whole;
    this.listener.move();
    this.redraw();
  }

  showAll() {
    this.show(this.run.summary.start, Infinity);
  }

  /** @param {number} factor */
  zoom(factor) {
    const anchor = (this.pointer ?? this.width / 2) / this.width;
    const span = Math.max(this.span * factor, NARROWEST_VIEW);
    this.show(this.from + anchor * (this.span - span), span);
  }

  /** @param {number} fraction */
  pan(fraction) {
    this.show(this.from + fraction * this.span, this.span);
  }

  /** @param {number} start @param {number} duration @param {number} span */
  centre(start, duration, span) {
    this.show(start + duration / 2 - span / 2, span);
  }

  fitSelected() {
    const { starts, durations } = this.selected === NO_CALL ? this.run.samples : this.run;
    const chosen = Math.max(this.selected, this.selectedSample),
      duration = durations[chosen];
    if (chosen >= 0)
      this.centre(starts[chosen], duration, duration ? duration * 1.1 : this.span / 4);
  }

  /**
   * Moves the view no more than it takes to see that stretch of time.
   * @param {number} start @param {number} duration
   */
  revealTime(start, duration) {
    if (duration && duration < this.span / 200) this.centre(start, duration, duration * 12);
    else if (start > this.from + this.span || start + duration < this.from) {
      this.centre(start, duration, Math.max(this.span, duration * 1.1));
    }
  }

  /** @param {number} call */
  reveal(call) {
    this.revealTime(this.run.starts[call], this.run.durations[call]);
    this.scrollTo(call);
  }

  /** @param {number} sample */
  revealSample(sample) {
    const { samples, summary } = this.run;
    this.revealTime(samples.starts[sample], samples.durations[sample]);
    this.revealRow(this.activityLines.get(summary.tracks[samples.trackOf[sample]])?.y ?? 0, AXIS);
  }

  /** @param {number} call */
  rowOf(call) {
    const { rows } = this.run.summary.tracks[this.run.trackOf[call]];
    return rows[firstWhere(rows, (row) => row.depth >= this.run.rowDepth(call))];
  }

  /** @param {number} call */
  scrollTo(call) {
    const row = this.rowOf(call);
    const find = () => this.lines.find((line) => line.row === row);
    if (!find()) {
      this.run.summary.tracks[this.run.trackOf[call]].unfolded = true;
      this.layOut();
    }
    this.revealRow(find()?.y ?? 0, AXIS);
  }

  /**
   * The call that is as near as any to the selected one, or to the view, among these.
   * @param {number[]} calls
   */
  nearest(calls) {
    const time = Math.max(this.from, this.run.starts[this.selected] ?? 0);
    return calls[firstWhere(calls, (call) => this.run.endOf(call) >= time)] ?? calls.at(-1);
  }

  /**
   * Chooses the sample of a track that is as near as any to that time.
   * @param {Track | undefined} track @param {number} time
   */
  stepToActivity(track, time) {
    const { samples } = this.run,
      all = track?.activity.all ?? [];
    const sample = all[firstWhere(all, (other) => samples.starts[other] >= time)] ?? all.at(-1);
    if (sample !== undefined) this.listener.stepSample(sample);
  }

  /** @returns {Record<string, () => void>} */
  sampleKeys() {
    const { run, selectedSample: selected } = this;
    const tracks = [...this.activityLines.keys()];
    const track = run.summary.tracks[run.samples.trackOf[selected]] ?? tracks[0],
      time = run.samples.starts[selected] ?? this.from;
    /** @param {number} step */
    const along = (step) => {
      const next = track.activity.all[track.activity.all.indexOf(selected) + step];
      if (next !== undefined) this.listener.stepSample(next);
    };
    const toCall = () => {
      const call = run.callAtTime(track, time);
      if (call !== NO_CALL) this.listener.step(call);
      else if (track.rows.length) this.listener.step(this.nearest(track.rows[0].calls));
    };
    return {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowDown: toCall,
      PageUp: () => this.stepToActivity(tracks[tracks.indexOf(track) - 1], time),
      PageDown: () => this.stepToActivity(tracks[tracks.indexOf(track) + 1], time),
      Enter: () => this.fitSelected(),
    };
  }

  keys() {
    const { run, selected } = this;
    const tracks = this.tracks.filter(({ rows }) => rows.length);
    if (!this.tracks.length) return {};
    if (!tracks.length || this.selectedSample !== NO_SAMPLE) return this.sampleKeys();
    const track = run.summary.tracks[run.trackOf[selected]];
    /** @param {() => number | undefined} find */
    const go = (find) => () => {
      const call = selected === NO_CALL ? this.nearest(tracks[0].rows[0].calls) : find();
      if (call !== undefined && call !== NO_CALL) this.listener.step(call);
    };
    /** @param {number} step */
    const along = (step) => {
      const { calls } = this.rowOf(selected);
      return calls[calls.indexOf(selected) + step];
    };
    /** @param {number} step */
    const across = (step) => {
      const other = tracks[tracks.indexOf(track) + step];
      return other && this.nearest(other.rows[0].calls);
    };
    return /** @type {Record<string, () => void>} */ ({
      ArrowLeft: go(() => along(-1)),
      ArrowRight: go(() => along(1)),
      ArrowUp:
        run.callerOf[selected] === NO_CALL
          ? () => this.stepToActivity(track, run.starts[selected])
          : go(() => run.callerOf[selected]),
      ArrowDown: go(() => run.callees(selected)[0]),
      PageUp: go(() => across(-1)),
      PageDown: go(() => across(1)),
      Enter: () => this.fitSelected(),
      " ": () => track && this.toggle(track),
    });
  }

  /** @param {Track} track */
  toggle(track) {
    track.unfolded = !track.unfolded;
    this.layOut();
  }

  /**
   * At most one of them is chosen.
   * @param {number} call @param {number} sample
   */
  select(call, sample) {
    this.selected = call;
    this.selectedSample = sample;
    this.redraw();
  }

  /**
   * Dims all but the flagged calls; null dims none.
   * @param {Uint8Array | null} flags
   */
  highlight(flags) {
    for (const { rows } of this.tracks) {
      for (const row of rows) row.matches = flags && row.calls.filter((call) => flags[call]);
    }
    this.redraw();
  }

  /** @param {number} y */
  lineAt(y) {
    const top = this.scroller.scrollTop;
    return y < AXIS
      ? undefined
      : this.lines[firstWhere(this.lines, (line) => line.y > y + top) - 1];
  }

  /**
   * The call under the pointer, else one within a few pixels, else NO_CALL.
   * @param {number} x @param {number} y
   */
  callAt(x, y) {
    const { run } = this;
    const calls = this.lineAt(y)?.row?.calls ?? [];
    const time = this.from + (x * this.span) / this.width;
    const after = firstWhere(calls, (call) => run.starts[call] > time);
    /** @param {number | undefined} call */
    const distance = (call) =>
      call === undefined ? Infinity : Math.max(run.starts[call] - time, time - run.endOf(call));
    const nearest = calls[distance(calls[after - 1]) <= distance(calls[after]) ? after - 1 : after];
    return distance(nearest) <= (5 * this.span) / this.width ? nearest : NO_CALL;
  }

  /** @param {number} x @param {number} y */
  sampleAt(x, y) {
    const line = this.lineAt(y),
      pixel = this.span / this.width;
    if (!line?.isActivity) return NO_SAMPLE;
    return sampleAt(this.run.samples, line.track, this.from + x * pixel, 5 * pixel);
  }

  /** @param {number} x @param {number} y */
  click(x, y) {
    const line = this.lineAt(y),
      sample = this.sampleAt(x, y);
    if (sample !== NO_SAMPLE) this.listener.clickSample(sample);
    if (line && !line.row && !line.isActivity) {
      this.toggle(line.track);
      return;
    }
    const call = this.callAt(x, y);
    if (call !== NO_CALL) this.listener.click(call);
  }

  /** @param {number} x @param {number} y */
  hover(x, y) {
    if (y < AXIS) {
      /** @param {import("viewer/run.js").RunEvent} event */
      const near = (event) => x > this.x(event.t) - 6 && x < this.x(event.t + event.d) + 6;
      return this.run.summary.events
        .filter(near)
        .slice(0, 5)
        .map((e) => eventText(e))
        .join("\n");
    }
    const { samples } = this.run;
    const call = this.callAt(x, y),
      sample = this.sampleAt(x, y);
    if (sample !== NO_SAMPLE) {
      const waker = samples.waker(sample) ? `, woken by ${samples.waker(sample)}` : "";
      return `${samples.title(sample)}\n${formatDuration(samples.durations[sample])}${waker}`;
    }
    return call === NO_CALL ? null : `${this.run.fn(call).name}\n${this.note(call)}`;
  }

  /** @param {number} call */
  note(call) {
    const state = this.run.states[call];
    if (state === MARK) return "mark";
    const duration = formatDuration(this.run.durations[call]);
    return state === RETURNED ? duration : `${duration}, ${STATE_NOTES[state]}`;
  }

  /** @param {number} time */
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
    const shown = this.lines.slice(
      firstWhere(this.lines, (line) => line.y + ROW > top),
      firstWhere(this.lines, (line) => line.y > top + this.height),
    );
    for (const { y, track, row, isActivity } of shown) {
      if (row) this.paintRow(row, y - top);
      else if (isActivity) paintActivity(this, track, y - top);
      else this.paintHeader(track, y - top);
    }
    for (const { y, track, isActivity } of shown)
      if (isActivity) paintWakeUps(this, track, y - top);
    this.paintAxis(ticks);
    this.paintEvents();
  }

  ticks() {
    const least = 120 / this.scale;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, ([1, 2, 5].find((times) => times * power >= least) ?? 10) * power);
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

  /** @param {{x: number, label: string}[]} ticks */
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

  /** @param {Track} track @param {number} y */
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

  /** @param {Row} row @param {number} y */
  paintRow(row, y) {
    const { pen, run, selected } = this;
    this.paintCalls(row.calls, y, 1, row.matches ? DIMMED : 1);
    // Painted again, so that none is hidden by the neighbours that share its pixel.
    this.paintCalls(row.matches ?? row.failed, y, 2, 1);
    pen.globalAlpha = 1;
    if (selected === NO_CALL) return;
    if (row !== this.rowOf(selected)) return;
    this.outline(
      run.starts[selected],
      run.endOf(selected),
      y,
      run.states[selected] === MARK ? 7 : 0,
    );
  }

  /** @param {number} start @param {number} end @param {number} y @param {number} pad */
  outline(start, end, y, pad) {
    const { pen } = this;
    const left = Math.max(this.x(start) - pad, -2);
    const right = Math.min(this.x(end) + pad, this.right + 2);
    pen.strokeStyle = this.theme.text;
    pen.lineWidth = 2;
    if (right >= left) pen.strokeRect(left, y, Math.max(right - left - 1, 2), ROW - 1);
  }

  /** @param {number[]} calls @param {number} y @param {number} leastWidth @param {number} alpha */
  paintCalls(calls, y, leastWidth, alpha) {
    const { run } = this;
    let at = firstWhere(calls, (call) => run.endOf(call) >= this.from);
    while (at < calls.length) {
      const call = calls[at];
      const left = Math.max(0, Math.floor(this.x(run.starts[call])));
      if (left > this.right) break;
      const right = Math.max(left + leastWidth, Math.min(this.x(run.endOf(call)), this.right + 1));
      const { name, color } = run.fn(call),
        state = run.states[call];
      this.pen.globalAlpha = Math.min(alpha, run.onlyCaller[call] ? ONLY_CALLER_ALPHA : 1);
      if (state === MARK) this.paintMark(left, y, name, calls[at + 1]);
      else
        this.bar(left, y, right - left, STATE_COLORS[state] ?? color, name, () => this.note(call));
      const painted = this.from + Math.floor(right) / this.scale;
      at = firstWhere(calls, (next) => run.endOf(next) >= painted, at + 1);
    }
  }

  /** @param {number} x @param {number} y @param {string} name @param {number | undefined} next */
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
    for (const event of this.run.summary.events) {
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
