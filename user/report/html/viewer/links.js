// Lists of calls that can be chosen, for the findings and the details.
import { element } from "viewer/dom.js";
import { FAILED, MARK } from "viewer/run.js";
import { formatCount, formatDuration } from "viewer/text.js";
import { callLine } from "viewer/values.js";

/**
 * @typedef {import("viewer/dom.js").Child} Child
 * @typedef {{run: import("viewer/run.js").Run, choose(call: number): void,
 *   chooseSample(sample: number): void, showInFlame(name: string): void,
 *   find(text: string): void, showEvent(event: import("viewer/run.js").RunEvent): void}} Page
 */

const LATER_PAGE = 100;
const VALUES_SHOWN = 120; // characters, after a name that is always whole

/** @param {Page} page @param {number} call */
export async function callLink(page, call, note = "") {
  const { run } = page;
  const text = callLine(run.fn(call).name, await run.describe(call), run.states[call] === FAILED);
  const time = run.states[call] === MARK ? "mark" : formatDuration(run.durations[call]);
  const most = run.fn(call).name.length + VALUES_SHOWN;
  return element(
    "button",
    { className: "link", title: text, onclick: () => page.choose(call) },
    element("small", {}, time + note),
    text.length > most ? `${text.slice(0, most)}…` : text,
  );
}

/**
 * Shows the first few items, and a button that adds more.
 * @template Item
 * @param {Item[]} items @param {number} first
 * @param {(item: Item) => Child | Promise<Child>} render
 */
export async function pagedList(items, first, render) {
  const list = element("ul");
  /** @param {number} from @param {number} to */
  async function add(from, to) {
    const parts = await Promise.all(items.slice(from, to).map((item) => render(item)));
    const added = parts.map((part) => element("li", { tabIndex: -1 }, part));
    list.append(...added);
    if (to < items.length) {
      const onclick = async () => {
        more.remove();
        (await add(to, to + LATER_PAGE)).focus();
      };
      const text = `and ${formatCount(items.length - to)} more`;
      const more = element("li", {}, element("button", { className: "link more", onclick }, text));
      list.append(more);
    }
    return added[0];
  }
  await add(0, items.length === first + 1 ? first + 1 : first);
  return list;
}
