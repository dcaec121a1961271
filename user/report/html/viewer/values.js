// Arguments and results, parsed and shown.
import { span } from "viewer/dom.js";
import { printable } from "viewer/text.js";

/**
 * A scalar has `text`. An array or object has its brackets and members, and those of an object a key.
 * @typedef {{key?: string, text: string, open: string, close: string, members: Value[]}} Value
 * @typedef {{args: Value, result?: Value, raised?: Value, why?: Value, tag?: Value,
 *   err?: Value, errno?: Value, outputs?: Value, blocked?: Value, queued?: Value,
 *   polls?: Value, busy?: Value, suspended?: Value}} CallValues
 */

/**
 * JSON as a tree that keeps each scalar's source text: JSON.parse would round 64-bit integers.
 * @param {string} json
 */
export function parseValue(json) {
  const tokens = json.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s"[\]{},:]+/g) ?? [];
  let at = 0;
  /** @param {string} [key] @returns {Value} */
  function next(key) {
    const open = tokens[at++];
    if (open !== "{" && open !== "[") {
      return { key, text: printable(open), open: "", close: "", members: [] };
    }
    const close = open === "{" ? "}" : "]";
    const members = [];
    while (at < tokens.length && tokens[at] !== close) {
      members.push(next(open === "{" ? printable(JSON.parse(tokens[at++])) : undefined));
    }
    at++;
    return { key, text: "", open, close, members };
  }
  return next();
}

/** @param {Value} register */
function showAddressInHex(register) {
  const number = Number(register.text);
  if (Number.isInteger(number) && number >= 2 ** 32 && number < 2 ** 47) {
    register.text = `0x${number.toString(16)}`;
  }
}

/**
 * @param {string} json as timeline_events.c writes a call's values
 * @param {boolean} registers whether the function has no types
 */
export function parseCallValues(json, registers) {
  const parts = parseValue(json).members.map((part) => [part.key, { ...part, key: undefined }]);
  const values = /** @type {CallValues} */ (Object.fromEntries(parts));
  if (registers) values.args.members.forEach(showAddressInHex);
  if (registers && values.result) showAddressInHex(values.result);
  return values;
}

/**
 * For a glance: on one line, and without addresses.
 * @param {Value} value
 * @returns {string}
 */
export function valueLine(value) {
  const key = value.key === undefined ? "" : `${value.key}: `;
  if (value.text) return key + value.text;
  const members = value.members.filter((member) => member.key !== "@");
  return key + value.open + members.map(valueLine).join(", ") + value.close;
}

/**
 * "name(key: value, …) → outcome". Of a failure, the outcome comes before the arguments.
 * @param {string} name @param {CallValues} values @param {boolean} failed
 */
export function callLine(name, { args, result, raised, err, errno, outputs }, failed) {
  const outcome = raised ?? result;
  const ending = [
    err ? `error ${valueLine(err)}` : outcome && valueLine(outcome),
    errno?.text.replaceAll('"', ""),
    outputs && `with ${outputs.members.map(valueLine).join(", ")}`,
  ].filter((part) => part);
  const arrow = ending.length ? ` → ${ending.join(" ")}` : "";
  const list = args.members
    .map((member) => (/^\[\d+\]$/.test(member.key ?? "") ? { ...member, key: undefined } : member))
    .map(valueLine)
    .join(", ");
  return failed ? `${name}${arrow} (${list})` : `${name}(${list})${arrow}`;
}

/**
 * Coloured, and on several lines where it is long.
 * @param {Value} value
 * @returns {HTMLElement}
 */
export function valueElement(value, indent = "") {
  const made = span("", value.key !== undefined && span("key", `${value.key}: `));
  if (value.text) {
    made.append(span(value.text[0] === '"' ? "string" : "literal", value.text));
    return made;
  }
  const stacked =
    (valueLine(value).length > 36 || value.members[0]?.key === "@") &&
    value.members.some((member) => member.key !== undefined || member.members);
  const inner = `${indent}  `;
  made.append(value.open);
  value.members.forEach((member, i) => {
    made.append(stacked ? `\n${inner}` : i ? ", " : "", valueElement(member, inner));
  });
  made.append(stacked ? `\n${indent}` : "", value.close);
  return made;
}
