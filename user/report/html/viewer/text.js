// Numbers and names as text.

/** @param {number} count */
export const formatCount = (count) => count.toLocaleString("en-US");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} share from 0 to 1 */
export const formatShare = (share) => `${(100 * share).toFixed(1)}%`;

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @param {number} nanoseconds @returns {[number, string]} */
const unitOf = (nanoseconds) => TIME_UNITS.find(([size]) => nanoseconds >= size) ?? [1, "ns"];

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  const [size, unit] = unitOf(nanoseconds);
  const amount = nanoseconds / size;
  return `${amount.toFixed(size === 1 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2)} ${unit}`;
}

/**
 * A time on an axis that ends at `largest`, with the digits that tell ticks `step` apart.
 * @param {number} nanoseconds @param {number} step @param {number} largest
 */
export function formatTick(nanoseconds, step, largest) {
  const [size, unit] = unitOf(largest);
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

/**
 * Shows the characters that are invisible or would reorder the text around them.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * A function keeps its colour in every view and run. Red and amber are kept for trouble.
 * @param {string} name
 */
export function colorOf(name) {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  hash = (hash ^ (hash >>> 15)) >>> 0;
  const hue = 100 + (hash % 178);
  // Blues look darker than greens of the same lightness.
  const [saturation, lightness] = hue > 200 ? [72, 79] : [46, 70];
  return `hsl(${hue}, ${saturation}%, ${lightness + ((hash >>> 17) % 8)}%)`;
}
