// The run, unpacked from the page's data elements (html.c writes them). A call is an index into
// the columns; its values stay compressed until they are asked for. Times are nanoseconds.

// As `enum entry_state` in html.c.
const RETURNED = 0,
  FAILED = 1,
  UNKNOWN = 2,
  OPEN = 3,
  MARK = 4;
const COLUMNS = 6;

function inflate(holder) {
  const packed = atob(holder.textContent);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

// The first place in `items` that passes a test which all later places pass too.
function firstWhere(items, test, from = 0) {
  let to = items.length;
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (test(items[middle])) to = middle;
    else from = middle + 1;
  }
  return from;
}

class Run {
  static async load() {
    const run = new Run(JSON.parse(await inflate(byId("summary"))));
    const blocks = await Promise.all([...document.querySelectorAll(".calls")].map(inflate));
    blocks.forEach((block, i) => run.addBlock(JSON.parse(block), i * run.blockSize));
    run.buildRows();
    return run;
  }

  constructor(summary) {
    Object.assign(this, summary);
    this.marks = this.marks.map((name) => ({ name }));
    for (const fn of [...this.functions, ...this.marks]) {
      fn.name = printable(fn.name);
      fn.color = colorOf(fn.name);
    }
    this.starts = new Float64Array(this.entries);
    this.durations = new Float64Array(this.entries);
    this.functionOf = new Uint32Array(this.entries);
    this.trackOf = new Uint32Array(this.entries);
    this.depths = new Uint32Array(this.entries);
    this.states = new Uint8Array(this.entries);
    this.valueBlocks = [...document.querySelectorAll(".values")];
    this.recentValues = new Map();
  }

  addBlock(numbers, call) {
    let start = 0;
    for (let at = 0; at < numbers.length; at += COLUMNS, call++) {
      this.starts[call] = start += numbers[at];
      this.durations[call] = numbers[at + 1];
      this.functionOf[call] = numbers[at + 2];
      this.trackOf[call] = numbers[at + 3];
      this.depths[call] = numbers[at + 4];
      this.states[call] = numbers[at + 5];
    }
  }

  // A row holds the calls at one depth of one track, in order; marks have the first row.
  buildRows() {
    const levels = this.tracks.map(() => new Map());
    this.open = [];
    this.failed = [];
    for (let call = 0; call < this.entries; call++) {
      const state = this.states[call];
      const rows = levels[this.trackOf[call]];
      const depth = state === MARK ? -1 : this.depths[call];
      if (!rows.has(depth)) rows.set(depth, { depth, calls: [] });
      rows.get(depth).calls.push(call);
      if (state === OPEN) this.open.push(call);
      if (state === FAILED) this.failed.push(call);
    }
    this.tracks.forEach((track, i) => {
      track.rows = [...levels[i].values()].sort((a, b) => a.depth - b.depth);
      for (const row of track.rows) {
        row.calls.sort((a, b) => this.starts[a] - this.starts[b]);
        row.failed = row.calls.filter((call) => this.states[call] === FAILED);
      }
    });
  }

  fn(call) {
    return (this.states[call] === MARK ? this.marks : this.functions)[this.functionOf[call]];
  }

  endOf(call) {
    return this.starts[call] + this.durations[call];
  }

  // The calls that this one ran within, innermost first.
  callers(call) {
    const found = [];
    for (const row of this.tracks[this.trackOf[call]].rows) {
      if (row.depth < 0 || row.depth >= this.depths[call]) continue;
      const after = firstWhere(row.calls, (other) => this.starts[other] > this.starts[call]);
      if (after && this.endOf(row.calls[after - 1]) >= this.starts[call]) {
        found.push(row.calls[after - 1]);
      }
    }
    return found.reverse();
  }

  async valueLines(block) {
    return (await inflate(this.valueBlocks[block])).split("\n");
  }

  // Who made the call, as plain data; and its args, result, raised, why and tag, as value trees.
  async describe(call) {
    const block = Math.floor(call / this.blockSize);
    if (!this.recentValues.has(block)) {
      if (this.recentValues.size >= 16) this.recentValues.clear();
      this.recentValues.set(block, this.valueLines(block));
    }
    const lines = await this.recentValues.get(block);
    const [who, values] = lines[call % this.blockSize].split("\t");
    const parts = parseValue(values).members.map(({ key, ...value }) => [key, value]);
    return { ...JSON.parse(who), ...Object.fromEntries(parts) };
  }

  // Flags the calls whose name or values hold the text, in any case; or, for "tag:VALUE", those
  // with just that tag. Gives up, with null, once `wanted` says no.
  async search(text, wanted) {
    const needle = text.toLowerCase();
    const holds = lineTest(needle);
    const named = new Set(
      [...this.functions, ...this.marks].filter((fn) => fn.name.toLowerCase().includes(needle)),
    );
    const flags = new Uint8Array(this.entries);
    for (let block = 0, call = 0; call < this.entries; block++) {
      const lines = (await inflate(this.valueBlocks[block])).toLowerCase().split("\n");
      if (!wanted()) return null;
      for (let i = 0; i < this.blockSize && call < this.entries; i++, call++) {
        flags[call] = named.has(this.fn(call)) || holds(lines[i]);
      }
    }
    return flags;
  }
}

function lineTest(needle) {
  if (needle.startsWith("tag:")) {
    const tag = needle.slice("tag:".length).trim();
    const endings = [tag, JSON.stringify(tag)].map((json) => `,"tag":${json}}`);
    return (line) => endings.some((ending) => line.endsWith(ending));
  }
  const escaped = JSON.stringify(needle).slice(1, -1);
  return (line) => {
    const from = line.indexOf("\t");
    // The keys that label every call's values are not themselves a match.
    return (
      line.includes(escaped, from) &&
      line
        .slice(from)
        .replace(/"(args|result|raised|why|tag)":/g, "")
        .includes(escaped)
    );
  };
}
