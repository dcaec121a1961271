// What the timeline and the flame graph share: a canvas that scrolls over tall content, labelled
// bars and a tooltip. A subclass supplies paint(), hover() and keys().
import { byId, element } from "viewer/dom.js";

export const ROW = 19;
const CHART_HEIGHT = 438;
const BAR_TEXT = "#161b26";
export const DIMMED = 0.25;

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["panel", "band", "line", "text", "faint", "accent", "bad", "warn", "sans", "mono"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/** @param {PointerEvent} event @param {string | null} text */
function showTooltip(event, text) {
  const tip = byId("tooltip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const { clientX: x, clientY: y } = event;
  tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight > innerHeight ? y - 8 - tip.offsetHeight : y + 16}px`;
}

export class Chart {
  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.scroller = scroller;
    this.canvas = element("canvas");
    this.content = element("div", {}, this.canvas);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.theme = readTheme();
    this.height = this.frame = this.characterWidth = 0;
    scroller.addEventListener("keydown", (event) => {
      const action = this.keys()[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
    scroller.append(this.content);
    scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.canvas.addEventListener("pointerleave", (event) => showTooltip(event, null));
    this.canvas.addEventListener("pointermove", (event) => {
      const text = event.buttons ? null : this.hover(event.offsetX, event.offsetY);
      this.canvas.style.cursor = text ? "pointer" : "";
      showTooltip(event, text);
    });
  }

  paint() {}

  /**
   * The tooltip's text at that place.
   * @param {number} _x @param {number} _y @returns {string | null}
   */
  hover(_x, _y) {
    return null;
  }

  /**
   * What each key does while the chart has the focus.
   * @returns {Record<string, () => void>}
   */
  keys() {
    return {};
  }

  /**
   * Scrolls no more than it takes to see a row.
   * @param {number} y @param {number} covered the height of what is drawn over the top
   */
  revealRow(y, covered) {
    const top = this.scroller.scrollTop;
    if (y < top + covered || y + ROW > top + this.height) {
      this.scroller.scrollTop = y - this.height / 2;
    }
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.height = Math.min(height, CHART_HEIGHT);
    this.content.style.height = `${height}px`;
    this.canvas.style.height = `${this.height}px`;
    this.redraw();
  }

  get width() {
    return this.scroller.clientWidth;
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.theme = readTheme();
      this.canvas.width = Math.round(this.width * devicePixelRatio);
      this.canvas.height = Math.round(this.height * devicePixelRatio);
      this.pen.scale(devicePixelRatio, devicePixelRatio);
      this.pen.textBaseline = "middle";
      this.pen.font = `11px ${this.theme.mono}`;
      this.characterWidth = this.pen.measureText("m").width;
      this.paint();
    });
  }

  /**
   * A name, and a note after it if there is room. A cut keeps the end, since names share prefixes.
   * @param {number} x @param {number} y @param {number} width @param {string} color @param {string} name @param {() => string} note
   */
  bar(x, y, width, color, name, note) {
    const pen = this.pen;
    pen.fillStyle = color;
    pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    const room = Math.floor((width - 8) / this.characterWidth);
    if (room < Math.min(name.length, 5)) return;
    const dimmed = pen.globalAlpha < 2 * DIMMED;
    pen.fillStyle = dimmed ? this.theme.text : BAR_TEXT;
    pen.fillText(name.length > room ? `…${name.slice(1 - room)}` : name, x + 4, y + ROW / 2);
    const after = note();
    if (dimmed || name.length + after.length + 1 > room) return;
    pen.fillStyle = `${BAR_TEXT}99`;
    pen.fillText(after, x + 4 + (name.length + 1) * this.characterWidth, y + ROW / 2);
  }
}
