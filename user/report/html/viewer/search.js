// Finds calls by what the page shows of them, by their number, or by their tag.
import { FAILED } from "viewer/run.js";
import { callLine, parseCallValues, parseValue, valueLine } from "viewer/values.js";

/**
 * @typedef {import("viewer/run.js").Run} Run
 * A test gives a call's rank: NONE, or how well it matches.
 * @typedef {(call: number, line: string) => number} Test
 */

// What the page puts between a call's values.
const JOINING_WORDS = ["error", "with"];

const NONE = 0,
  MATCH = 1,
  BEST = 2;

/** @param {string} wanted @returns {Test} */
function tagTest(wanted) {
  /** @type {Map<string, number>} */
  const ranks = new Map([["", NONE]]);
  /** @param {string} json */
  function rankOf(json) {
    const shown = valueLine(parseValue(json));
    const spellings = [shown, json, json[0] === '"' ? JSON.parse(json) : shown];
    if (spellings.includes(wanted)) return BEST;
    return spellings.some((tag) => tag.toLowerCase() === wanted.toLowerCase()) ? MATCH : NONE;
  }
  return (_, line) => {
    const json = line.slice(line.lastIndexOf("\t") + 1);
    const rank = ranks.get(json) ?? rankOf(json);
    ranks.set(json, rank);
    return rank;
  };
}

/** @param {string} id @returns {Test} */
function numberTest(id) {
  const starts = [`{"id":${id},`, `{"id":${JSON.stringify(id)},`];
  return (_, line) => (line.startsWith(starts[0]) || line.startsWith(starts[1]) ? BEST : NONE);
}

/** @param {Run} run @param {string} text @returns {Test} */
function textTest(run, text) {
  const needle = text.toLowerCase();
  const escaped = JSON.stringify(needle).slice(1, -1);
  // The text report writes `id=3` where the page has `id: 3`.
  const spellings = [needle, needle.replace(/(\w)=/g, "$1: ")];
  // Writing a call out as the page does is slow, so only those that hold all of these words are.
  const words = needle.replace(/\\u\w{0,4}/g, " ").match(/\w+/g) ?? [];
  const isPlain = words[0] === needle;
  const names = new Map(
    [...run.summary.functions, ...run.marks].map((fn) => [fn, fn.name.toLowerCase()]),
  );
  const hasNumber = numberTest(text);
  return (call, line) => {
    if (hasNumber(call, line)) return BEST;
    const fn = run.fn(call),
      name = names.get(fn) ?? "";
    if (name.includes(needle)) return MATCH;
    const json = line.slice(line.indexOf("\t") + 1, line.lastIndexOf("\t")),
      lower = json.toLowerCase().replace(/,"(blocked|queued)":\d+\.\d{9}/g, "");
    // The keys that label every call's values are not themselves a match.
    if (
      lower.includes(escaped) &&
      lower
        .replace(/"(args|result|raised|why|err|errno|outputs|tag|\[\d+\])":/g, "")
        .includes(escaped)
    ) {
      return MATCH;
    }
    /** @param {string} word */
    const mayBeHex = (word) => fn.registers && /^(0?x)?[\da-f]*$/.test(word);
    if (isPlain && !mayBeHex(needle)) return NONE;
    if (
      !words.every(
        (word) =>
          lower.includes(word) ||
          name.includes(word) ||
          JOINING_WORDS.includes(word) ||
          mayBeHex(word),
      )
    ) {
      return NONE;
    }
    const values = parseCallValues(json, Boolean(fn.registers));
    const lines = [callLine(fn.name, values, false), valueLine(values.args)];
    if (run.states[call] === FAILED) lines.push(callLine(fn.name, values, true));
    const shown = lines.join("\n").toLowerCase();
    return spellings.some((spelling) => shown.includes(spelling)) ? MATCH : NONE;
  };
}

/**
 * The matching calls: one that has the text as its number, then the others by time. A tag is
 * matched in any case only if none matches exactly. Gives up, with null, once `wanted` says no.
 * @param {Run} run @param {string} text @param {() => boolean} wanted
 */
export async function search(run, text, wanted) {
  const tag = /^tag:\s*(.+)/is.exec(text)?.[1],
    id = /^(?:#|call (?:id )?)(\d[\w-]*)$/i.exec(text)?.[1];
  const test = tag ? tagTest(tag) : id ? numberTest(id) : textTest(run, text);
  /** @type {number[][]} */
  const byRank = [[], [], []];
  for (let block = 0, call = 0; call < run.size; block++) {
    const lines = await run.valueLines(block);
    if (!wanted()) return null;
    for (const line of lines) {
      const rank = test(call, line);
      if (rank !== NONE) byRank[rank].push(call);
      call++;
    }
  }
  for (const calls of byRank) calls.sort((a, b) => run.starts[a] - run.starts[b]);
  return tag && byRank[BEST].length ? byRank[BEST] : byRank[BEST].concat(byRank[MATCH]);
}
