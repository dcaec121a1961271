// The run, unpacked from the page's data elements (html.c writes them). A call is an index into
// the columns; its values stay compressed until they are asked for. Times are nanoseconds.
import { byId } from "viewer/dom.js";
import { Samples } from "viewer/samples.js";
import { colorOf, printable } from "viewer/text.js";
import { parseCallValues } from "viewer/values.js";

/**
 * A function, or with just a name and colour, a mark.
 * @typedef {{name: string, color: string, signature?: string, source?: string, muted?: boolean,
 *   registers?: boolean, count?: number, open?: number, failed?: number, total?: number,
 *   self?: number, p50?: number, p99?: number, max?: number, histogram?: [number, number][]}} Fn
 * @typedef {{depth: number, calls: number[], failed: number[], matches: number[] | null}} Row
 * @typedef {{name: string, process: string, thread: string, pid: number, group: number,
 *   rows: Row[], activity: import("viewer/samples.js").Activity, unfolded?: boolean}} Track
 * @typedef {{t: number, d: number, fatal: boolean, text: string, thread?: string,
 *   moreMuted: number}} RunEvent
 * @typedef {{brief: string, mutex: string, cut: string,
 *   frames: {text: string, serial?: number}[]}} Place
 * @typedef {{name: string, place: Place, signal: string, address: string | null}} Crash
 * @typedef {{name: string, signal: string | null, hung: boolean, place?: Place,
 *   serials: number[]}} Lane
 * @typedef {{waitsForLock: boolean, place: Place, threads: string[]}} Stack
 * @typedef {{title: string, id?: string, host?: string, status?: number, cost: string,
 *   recording: boolean, cut: boolean, filtered: boolean, start: number, end: number,
 *   threads: number, calls: number, countedCalls: number, openCalls: number,
 *   failedCalls: number, hangCount: number,
 *   entries: number, blockSize: number, functions: Fn[], marks: string[], tracks: Track[],
 *   events: RunEvent[], notes: string[], paths: number[][], lanes: Lane[], stacks: Stack[],
 *   time: import("viewer/time.js").Time, urgent: boolean, stacksTitle: string, crashes: Crash[],
 *   deadlocks: {name: string, place: Place}[][],
 *   hangs: {serial: number, text: string, place: Place}[],
 *   slowest: {serial: number, usual: number}[]}} Summary
 */

// As `enum entry_state` in html.c.
export const RETURNED = 0,
  FAILED = 1,
  UNKNOWN = 2,
  OPEN = 3,
  MARK = 4;
const ONLY_CALLER = 8;
const COLUMNS = 8;

export const NO_CALL = -1;

/** @type {Record<number, string>} */
export const STATE_NOTES = {
  [FAILED]: "failed",
  [UNKNOWN]: "end unseen",
  [OPEN]: "never returned",
};

/** @param {Element} holder */
function inflate(holder) {
  const packed = atob(holder.textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

/**
 * The first place in `items` that passes a test which all later places pass too.
 * @template Item
 * @param {Item[]} items @param {(item: Item) => boolean} test
 */
export function firstWhere(items, test, from = 0) {
  let to = items.length;
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (test(items[middle])) to = middle;
    else from = middle + 1;
  }
  return from;
}

export class Run {
  static async load() {
    const samples = new Samples(JSON.parse(await inflate(byId("samples"))));
    const run = new Run(JSON.parse(await inflate(byId("summary"))), samples);
    const blocks = await Promise.all([...document.querySelectorAll(".calls")].map(inflate));
    const callerSerials = new Float64Array(run.size);
    blocks.forEach((block, i) =>
      run.addBlock(JSON.parse(block), i * run.summary.blockSize, callerSerials),
    );
    run.linkCallers(callerSerials);
    run.buildRows();
    return run;
  }

  /** @param {Summary} summary @param {Samples} samples */
  constructor(summary, samples) {
    this.summary = summary;
    this.samples = samples;
    samples.byTrack(summary.tracks.length).forEach((activity, i) => {
      summary.tracks[i].activity = activity;
    });
    // A thread's first track comes before its others.
    this.threadTracks = new Map(summary.tracks.toReversed().map((track) => [track.thread, track]));
    /** @type {Fn[]} */
    this.marks = summary.marks.map((name) => ({ name, color: "" }));
    for (const fn of [...summary.functions, ...this.marks]) {
      fn.name = printable(fn.name);
      fn.color = colorOf(fn.name);
    }
    this.size = summary.entries;
    this.starts = new Float64Array(this.size);
    this.durations = new Float64Array(this.size);
    this.functionOf = new Uint32Array(this.size);
    this.trackOf = new Uint32Array(this.size);
    this.depths = new Uint32Array(this.size);
    this.states = new Uint8Array(this.size);
    // 1 for a call that the filters or the size limit left out, but that has a callee here.
    this.onlyCaller = new Uint8Array(this.size);
    this.serials = new Float64Array(this.size);
    this.callerOf = new Int32Array(this.size);
    // The calls that are not marks, by serial, which is their order of entry.
    /** @type {number[]} */
    this.inOrder = [];
    /** @type {number[]} */
    this.failed = [];
    this.valueBlocks = [...document.querySelectorAll(".values")];
    /** @type {Map<number, Promise<string[]>>} */
    this.recentValues = new Map();
  }

  /** @param {number[]} numbers @param {number} call @param {Float64Array} callerSerials */
  addBlock(numbers, call, callerSerials) {
    let start = 0,
      serial = 0;
    for (let at = 0; at < numbers.length; at += COLUMNS, call++) {
      this.starts[call] = start += numbers[at];
      this.durations[call] = numbers[at + 1];
      this.functionOf[call] = numbers[at + 2];
      this.trackOf[call] = numbers[at + 3];
      this.depths[call] = numbers[at + 4];
      this.states[call] = numbers[at + 5] % ONLY_CALLER;
      this.onlyCaller[call] = Number(numbers[at + 5] >= ONLY_CALLER);
      this.serials[call] = serial += numbers[at + 6];
      callerSerials[call] = serial - numbers[at + 7];
      if (this.states[call] !== MARK) this.inOrder.push(call);
    }
  }

  /** @param {Float64Array} callerSerials */
  linkCallers(callerSerials) {
    this.inOrder.sort((a, b) => this.serials[a] - this.serials[b]);
    for (let call = 0; call < this.size; call++) {
      const sameAsBefore = call > 0 && callerSerials[call] === callerSerials[call - 1];
      this.callerOf[call] = sameAsBefore
        ? this.callerOf[call - 1]
        : this.withSerial(callerSerials[call]);
    }
  }

  // A row holds the calls at one depth of one track, in order; marks have the first row.
  buildRows() {
    /** @type {Map<number, Row>[]} */
    const levels = this.summary.tracks.map(() => new Map());
    for (let call = 0; call < this.size; call++) {
      const rows = levels[this.trackOf[call]],
        depth = this.rowDepth(call);
      let row = rows.get(depth);
      if (!row) rows.set(depth, (row = { depth, calls: [], failed: [], matches: null }));
      row.calls.push(call);
      if (this.states[call] === FAILED && !this.onlyCaller[call]) this.failed.push(call);
    }
    this.summary.tracks.forEach((track, i) => {
      track.rows = [...levels[i].values()].sort((a, b) => a.depth - b.depth);
      for (const row of track.rows) {
        row.calls.sort((a, b) => this.starts[a] - this.starts[b]);
        row.failed = row.calls.filter((call) => this.states[call] === FAILED);
      }
    });
  }

  /** @param {number} call */
  rowDepth(call) {
    return this.states[call] === MARK ? -1 : this.depths[call];
  }

  /** @param {number} serial */
  withSerial(serial) {
    const call = this.inOrder[firstWhere(this.inOrder, (other) => this.serials[other] >= serial)];
    return this.serials[call] === serial ? call : NO_CALL;
  }

  /** @param {number} call */
  fn(call) {
    return (this.states[call] === MARK ? this.marks : this.summary.functions)[
      this.functionOf[call]
    ];
  }

  /** @param {number} call */
  endOf(call) {
    return this.starts[call] + this.durations[call];
  }

  /**
   * Innermost first.
   * @param {number} call
   */
  callers(call) {
    const found = [];
    for (let at = this.callerOf[call]; at !== NO_CALL; at = this.callerOf[at]) found.push(at);
    return found;
  }

  /**
   * The calls and marks directly beneath it, in order.
   * @param {number} call
   */
  callees(call) {
    const found = [];
    for (let at = -1; (at = this.callerOf.indexOf(call, at + 1)) >= 0; ) found.push(at);
    return found.sort((a, b) => this.starts[a] - this.starts[b]);
  }

  /**
   * The samples and waits within a call.
   * @param {number} call
   */
  samplesOf(call) {
    const { all } = this.summary.tracks[this.trackOf[call]].activity;
    /** @param {number} time */
    const from = (time) => firstWhere(all, (sample) => this.samples.starts[sample] >= time);
    return all.slice(from(this.starts[call]), from(this.endOf(call)));
  }

  /**
   * The innermost call that was open on a track at that time, or NO_CALL.
   * @param {Track} track @param {number} time
   */
  callAtTime(track, time) {
    for (const { calls, depth } of track.rows.toReversed()) {
      const call = calls[firstWhere(calls, (other) => this.endOf(other) > time)];
      if (depth >= 0 && this.starts[call] <= time) return call;
    }
    return NO_CALL;
  }

  /** @param {number} wait */
  wakerTrack(wait) {
    const label = this.samples.waker(wait)?.split(" ")[1];
    return label ? this.threadTracks.get(label) : undefined;
  }

  /**
   * A line for each call of the block: who made it, its values and its tag, with tabs between.
   * @param {number} block
   */
  async valueLines(block) {
    return (await inflate(this.valueBlocks[block])).split("\n").slice(0, -1);
  }

  /** @param {number} call */
  async describe(call) {
    const { blockSize } = this.summary;
    const block = Math.floor(call / blockSize);
    const lines = this.recentValues.get(block) ?? this.valueLines(block);
    if (this.recentValues.size >= 16) this.recentValues.clear();
    this.recentValues.set(block, lines);
    const [who, values] = (await lines)[call % blockSize].split("\t");
    /** @type {{id?: number | string, thread: string, goroutine?: number, stack?: number}} */
    const identity = JSON.parse(who);
    return { ...identity, ...parseCallValues(values, Boolean(this.fn(call).registers)) };
  }
}
