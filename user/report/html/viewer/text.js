// Numbers and values as text, and elements. Text from the record reaches the page only as text
// nodes, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

const formatCount = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const unitOf = (nanoseconds) => TIME_UNITS.find(([size]) => nanoseconds >= size) ?? [1, "ns"];

function formatDuration(nanoseconds) {
  const [size, unit] = unitOf(nanoseconds);
  const amount = nanoseconds / size;
  return `${amount.toFixed(size === 1 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2)} ${unit}`;
}

// A time on an axis that ends at `largest`, with the digits that tell ticks `step` apart.
function formatTick(nanoseconds, step, largest) {
  const [size, unit] = unitOf(largest);
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

// Shows the characters that are invisible or would reorder the text around them.
function printable(text) {
  return text.replace(
    /[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

// JSON as a tree that keeps each scalar's source text: JSON.parse would round 64-bit integers.
// A node is {text} or {open, close, members}; a member of an object also has a {key}.
function parseValue(json) {
  const tokens = json.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s"[\]{},:]+/g);
  let at = 0;
  function next() {
    const open = tokens[at++];
    if (open !== "{" && open !== "[") return { text: printable(open) };
    const close = open === "{" ? "}" : "]";
    const members = [];
    while (at < tokens.length && tokens[at] !== close) {
      const key = open === "{" ? printable(JSON.parse(tokens[at++])) : undefined;
      members.push({ key, ...next() });
    }
    at++;
    return { open, close, members };
  }
  return next();
}

// For a glance: on one line, and without addresses.
function valueLine(value) {
  const key = value.key === undefined ? "" : `${value.key}: `;
  if (value.text) return key + value.text;
  const members = value.members.filter((member) => member.key !== "@");
  return key + value.open + members.map(valueLine).join(", ") + value.close;
}

// Coloured, and on several lines where it is long.
function valueElement(value, indent = "") {
  const span = (className, text) => element("span", { className }, text);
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

// A function keeps its colour in every view and run. Red and amber are kept for trouble.
function colorOf(name) {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  hash = (hash ^ (hash >>> 15)) >>> 0;
  const hue = 100 + (hash % 178);
  // Blues look darker than greens of the same lightness.
  const [saturation, lightness] = hue > 200 ? [72, 79] : [46, 70];
  return `hsl(${hue}, ${saturation}%, ${lightness + ((hash >>> 17) % 8)}%)`;
}
