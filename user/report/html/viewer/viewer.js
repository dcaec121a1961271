// Joins the views: one selected call and one search, shown in all of them.
import { Address } from "viewer/address.js";
import { detailsOf, detailsOfSample } from "viewer/details.js";
import { byId } from "viewer/dom.js";
import { firstCall } from "viewer/findings.js";
import { Flame } from "viewer/flame.js";
import { NO_CALL } from "viewer/run.js";
import { NO_SAMPLE } from "viewer/samples.js";
import { search } from "viewer/search.js";
import { FunctionTable } from "viewer/table.js";
import { formatCount, printable } from "viewer/text.js";
import { Timeline } from "viewer/timeline.js";

const TYPING_MS = 150;

export class Viewer {
  /** @param {import("viewer/run.js").Run} run */
  constructor(run) {
    this.run = run;
    this.address = new Address(
      () => this.state(),
      (state) => this.restore(state),
    );
    const amend = () => this.address.amend();
    this.timeline = new Timeline(run, {
      click: (call) => {
        this.select(call);
        this.address.push();
      },
      step: (call) => {
        this.timeline.reveal(call);
        this.select(call);
        amend();
      },
      clickSample: (sample) => {
        this.select(NO_CALL, sample);
        this.address.push();
      },
      stepSample: (sample) => {
        this.timeline.revealSample(sample);
        this.select(NO_CALL, sample);
        amend();
      },
      move: amend,
    });
    this.flame = new Flame(run, amend);
    this.table = new FunctionTable(run, (fn) => this.chooseSlowest(fn), amend);

    this.box = /** @type {HTMLInputElement} */ (byId("search"));
    this.query = "";
    /** @type {number[]} */
    this.matches = [];
    this.searching = this.selecting = Promise.resolve();
    this.typing = 0;
    this.matchAt = -1;
    this.box.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.find(this.box.value), TYPING_MS);
    });
    this.box.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.stepMatch(event.shiftKey ? -1 : 1);
      if (event.key === "ArrowDown") byId("timeline").focus();
    });
    document.addEventListener("keydown", (event) => this.key(event));
  }

  state() {
    const { timeline, flame, table } = this;
    return {
      entry: timeline.selected === NO_CALL ? "" : String(timeline.selected),
      sample: timeline.selectedSample === NO_SAMPLE ? "" : String(timeline.selectedSample),
      view: timeline.isWhole ? "all" : `${Math.round(timeline.from)}_${Math.round(timeline.span)}`,
      search: this.query,
      flame: flame.source === flame.sources[0] || !flame.sources.length ? "" : flame.source,
      path: flame.focus.index ? String(flame.focus.index) : "",
      sort: table.order === "-total" ? "" : table.order,
    };
  }

  /**
   * An address may have been typed, or made for another run, so nothing in it is trusted.
   * @param {URLSearchParams} state
   */
  async restore(state) {
    const { run, timeline, flame } = this;
    const entry = parseInt(state.get("entry") ?? "");
    const fallback = state.has("view") ? NO_CALL : firstCall(run);
    const call = entry >= 0 && entry < run.size ? entry : fallback;
    const [from, span] = (state.get("view") ?? "").split("_").map(Number);
    if (Number.isFinite(from) && span > 0) timeline.show(from, span);
    else timeline.showAll();
    if (call !== NO_CALL && state.has("view")) timeline.scrollTo(call);
    else if (call !== NO_CALL) timeline.reveal(call);
    const sample = parseInt(state.get("sample") ?? "");
    this.select(
      call,
      call === NO_CALL && sample >= 0 && sample < run.samples.size ? sample : NO_SAMPLE,
    );
    flame.load(state.get("flame"));
    flame.show(flame.paths[Number(state.get("path"))] ?? flame.root);
    this.table.order = state.get("sort") ?? "-total";
    this.find(state.get("search") ?? "");
    await this.selecting;
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.target === this.box || event.ctrlKey || event.metaKey || event.altKey) return;
    const { timeline } = this;
    /** @type {Record<string, () => void>} */
    const actions = {
      "/": () => this.box.select(),
      t: () => byId("timeline").focus(),
      w: () => timeline.zoom(0.7),
      s: () => timeline.zoom(1 / 0.7),
      a: () => timeline.pan(-0.15),
      d: () => timeline.pan(0.15),
      f: () => timeline.fitSelected(),
      0: () => timeline.showAll(),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** @param {number} call */
  select(call, sample = NO_SAMPLE) {
    this.timeline.select(call, sample);
    const making = sample === NO_SAMPLE ? detailsOf(this, call) : detailsOfSample(this, sample);
    this.selecting = making.then((details) => {
      if (this.timeline.selected !== call || this.timeline.selectedSample !== sample) return;
      const panel = byId("details"),
        hadFocus = panel.contains(document.activeElement);
      panel.replaceChildren(details);
      panel.scrollTop = 0;
      if (hadFocus) panel.focus({ preventScroll: true });
    });
  }

  /** @param {number} call */
  choose(call) {
    this.timeline.reveal(call);
    byId("calls").scrollIntoView({ block: "nearest" });
    this.select(call);
    this.address.push();
  }

  /** @param {number} sample */
  chooseSample(sample) {
    if (sample === NO_SAMPLE) {
      byId("details").textContent = "These waits were too short to fit in this page.";
      return;
    }
    this.timeline.revealSample(sample);
    byId("calls").scrollIntoView({ block: "nearest" });
    this.select(NO_CALL, sample);
    this.address.push();
  }

  /**
   * Lights up a function in the flame graph of the time on a CPU.
   * @param {string} name
   */
  showInFlame(name) {
    const { flame } = this;
    flame.load("cpu");
    this.find(printable(name));
    const bars = flame.paths.filter((path) => path.fn.name === printable(name));
    flame.revealPath(bars.sort((a, b) => b.total - a.total)[0] ?? flame.root);
    byId("flame").scrollIntoView({ block: "nearest" });
    this.address.amend();
  }

  /** @param {import("viewer/run.js").Fn} fn */
  chooseSlowest(fn) {
    const { run } = this;
    let slowest = NO_CALL;
    for (let call = 0; call < run.size; call++) {
      if (run.fn(call) !== fn || run.onlyCaller[call]) continue;
      if (slowest === NO_CALL || run.durations[call] > run.durations[slowest]) slowest = call;
    }
    if (slowest !== NO_CALL) this.choose(slowest);
    else if (run.summary.countedCalls > run.summary.calls)
      byId("details").textContent = `The calls of ${fn.name} were counted, but none is here.`;
    else
      byId("details").textContent = `The calls of ${fn.name} were too short to fit in this page.`;
  }

  /** @param {import("viewer/run.js").RunEvent} event */
  showEvent(event) {
    const { start, end } = this.run.summary;
    this.timeline.centre(event.t, event.d, Math.max(event.d * 1.5, (end - start) / 20));
    byId("calls").scrollIntoView({ block: "nearest" });
    this.address.push();
  }

  /** @param {string} text */
  find(text) {
    clearTimeout(this.typing);
    if (this.box.value !== text) this.box.value = text;
    if (text === this.query) return;
    // Going on typing is the same step.
    const goesOn =
      this.query && text && (text.startsWith(this.query) || this.query.startsWith(text));
    this.query = text;
    if (goesOn) this.address.amend();
    else this.address.push();
    byId("matches").textContent = text && "searching…";
    this.searching = this.showMatches(text);
  }

  /** @param {string} text */
  async showMatches(text) {
    const { run } = this;
    const needle = text.trim();
    const matches = needle ? await search(run, needle, () => this.query === text) : [];
    if (!matches) return;
    this.matches = matches;
    const flags = new Uint8Array(run.size),
      functions = new Set();
    for (const call of matches) {
      flags[call] = 1;
      functions.add(run.fn(call));
    }
    /** @param {import("viewer/run.js").Fn} fn */
    const test = (fn) => functions.has(fn) || fn.name.toLowerCase().includes(needle.toLowerCase());
    this.timeline.highlight(needle ? flags : null);
    this.flame.highlight(needle ? test : null);
    this.table.filter(needle ? test : null);
    this.matchAt = -1;
    const onlySampled =
      !matches.length && run.summary.time.wall.some(([, name]) => test({ name, color: "" }));
    byId("matches").textContent =
      needle && (onlySampled ? "only in samples" : `${formatCount(matches.length)} found ↵`);
  }

  /** @param {number} step */
  async stepMatch(step) {
    const text = this.box.value;
    this.find(text);
    await this.searching;
    const count = this.matches.length;
    if (!count || text !== this.query) return;
    this.matchAt = (Math.max(this.matchAt + step, -1) + count) % count;
    byId("matches").textContent = `${formatCount(this.matchAt + 1)} of ${formatCount(count)}`;
    this.choose(this.matches[this.matchAt]);
  }
}
