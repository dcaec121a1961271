// The boxes that the page leads with, and what goes in them.
import { element } from "viewer/dom.js";

/** @typedef {import("viewer/dom.js").Child} Child */

/** @param {string} className @param {string} title @param {Child} note @param {Child[]} parts */
export function card(className, title, note, ...parts) {
  const heading = element("h2", {}, title, note && element("small", {}, note));
  return element(
    "section",
    { className },
    heading,
    parts.some(Boolean) && element("div", { className: "body" }, ...parts),
  );
}

/** @param {Child[]} parts */
export const prose = (...parts) => element("p", { className: "prose" }, ...parts);

/** @param {Child} brief @param {Child[]} whole */
export const opening = (brief, ...whole) =>
  element("details", {}, element("summary", {}, brief), ...whole);

/**
 * A stack, a line for each frame.
 * @param {Child[]} frames
 */
export const frameList = (frames) =>
  element("ol", {}, ...frames.map((frame) => element("li", {}, frame)));

/**
 * A button with a bar behind its text, for a part of some whole.
 * @param {number} share from 0 to 1 @param {string} note @param {() => void} onclick
 * @param {Child[]} parts
 */
export function shareLink(share, note, onclick, ...parts) {
  const properties = { className: "link share", onclick };
  const link = element("button", properties, element("small", {}, note), ...parts);
  link.style.setProperty("--share", `${100 * share}%`);
  return link;
}
