// The run's samples and waits (html_samples.c writes them). Each is an index into the columns.

/**
 * @typedef {{numbers: number[], kinds: number[], stacks: number[], texts: string[]}} SampleData
 * @typedef {{all: number[], running: number[], waits: number[]}} Activity a track's, by time
 * @typedef {{title: string, activity: number, time: number, longest: number}} Share
 */

// As `enum activity` in model.h.
export const RUNNING = 0;
export const ACTIVITY_COLORS = ["#2f9e5b", "#c5cad6", "#f2b06b", "#d3a5e8"];
export const NO_SAMPLE = -1;
const COLUMNS = 6;

export class Samples {
  /** @param {SampleData} data */
  constructor({ numbers, kinds, stacks, texts }) {
    this.kinds = kinds;
    this.stacks = stacks;
    this.texts = texts;
    this.size = numbers.length / COLUMNS;
    /** @param {number} offset */
    const column = (offset) =>
      Float64Array.from({ length: this.size }, (_, i) => numbers[i * COLUMNS + offset]);
    let start = 0;
    this.starts = column(0).map((step) => (start += step));
    this.durations = column(1);
    this.kindOf = column(2);
    this.trackOf = column(3);
    this.wakers = column(4);
    // 0 for a wait that had not ended, and more than 1 for a sum of short ones.
    this.counts = column(5);
  }

  /** @param {number} trackCount */
  byTrack(trackCount) {
    /** @type {number[][]} */
    const lists = Array.from({ length: trackCount }, () => []);
    this.trackOf.forEach((track, sample) => lists[track].push(sample));
    return lists.map((all) => {
      all.sort((a, b) => this.starts[a] - this.starts[b]);
      const running = all.filter((sample) => this.activity(sample) === RUNNING);
      return { all, running, waits: all.filter((sample) => this.isInterval(sample)) };
    });
  }

  /** @param {number} sample */
  activity(sample) {
    return this.kinds[3 * this.kindOf[sample]];
  }

  /**
   * Whether it is one wait, with a beginning and an end.
   * @param {number} sample
   */
  isInterval(sample) {
    return this.activity(sample) !== RUNNING && this.counts[sample] <= 1;
  }

  /**
   * The function that ran, or the cause of the wait.
   * @param {number} sample
   */
  subject(sample) {
    return this.texts[this.kinds[3 * this.kindOf[sample] + 1]];
  }

  /** @param {number} sample */
  title(sample) {
    return `${this.activity(sample) === RUNNING ? "on CPU in" : "waiting"} ${this.subject(sample)}`;
  }

  /**
   * "thread 10.12 (auditor)"
   * @param {number} sample @returns {string | undefined}
   */
  waker(sample) {
    return this.texts[this.wakers[sample]];
  }

  /** @param {number} sample */
  endOf(sample) {
    return this.starts[sample] + this.durations[sample];
  }

  /** @param {number} sample */
  stackOf(sample) {
    return this.kinds[3 * this.kindOf[sample] + 2];
  }

  /**
   * Innermost first.
   * @param {number} stack
   */
  frames(stack) {
    const found = [];
    for (let at = stack; at >= 0; at = this.stacks[2 * at]) {
      found.push(this.texts[this.stacks[2 * at + 1]]);
    }
    return found;
  }

  /**
   * Adds up those with the same title, most time first.
   * @param {number[]} samples
   */
  shares(samples) {
    /** @type {Map<string, Share>} */
    const byTitle = new Map();
    for (const sample of samples) {
      const title = this.title(sample);
      const share = byTitle.get(title) ?? {
        title,
        activity: this.activity(sample),
        time: 0,
        longest: sample,
      };
      share.time += this.durations[sample];
      if (this.durations[sample] > this.durations[share.longest]) share.longest = sample;
      byTitle.set(title, share);
    }
    return [...byTitle.values()].sort((a, b) => b.time - a.time);
  }

  /**
   * The longest wait with that cause, or NO_SAMPLE.
   * @param {string} cause
   */
  longestWait(cause) {
    let longest = NO_SAMPLE;
    for (let sample = 0; sample < this.size; sample++) {
      if (this.activity(sample) === RUNNING || this.subject(sample) !== cause) continue;
      if (longest === NO_SAMPLE || this.durations[sample] > this.durations[longest]) {
        longest = sample;
      }
    }
    return longest;
  }
}
