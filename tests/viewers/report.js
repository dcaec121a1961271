// node report.js FILE [ACTION ARGUMENT]...: uses an HTML report as a person would, and prints what
// the page showed at first and after each action, with any errors and requests.
import { pathToFileURL } from "node:url";
import { resize, waitUntil, withPage } from "./browser.js";

// The charts are canvases, so where things are in them is asked of the page's own viewer.
async function awaitPage(page) {
  await page.waitForSelector("body[data-state]");
  if (await page.$("body[data-state=broken]")) return;
  const content = `import { viewer } from "viewer/main.js"; window.viewer = viewer;`;
  await page.evaluate((textContent) => {
    document.head.append(
      Object.assign(document.createElement("script"), { type: "module", textContent }),
    );
  }, content);
  await waitUntil(page, () => Boolean(window.viewer));
}

// Where the middle of a function's first call is on the screen.
const locateCall = (page, name) =>
  page.evaluate((name) => {
    const { run, timeline } = window.viewer;
    timeline.scroller.scrollIntoView({ block: "nearest" });
    for (const { y, row } of timeline.lines) {
      const call = row?.calls.find((call) => run.fn(call).name === name);
      if (call === undefined) continue;
      const box = timeline.canvas.getBoundingClientRect();
      const x = timeline.x(run.starts[call] + run.durations[call] / 2);
      return [box.x + x, box.y + y + 8 - timeline.scroller.scrollTop].map(Math.round);
    }
  }, name);

async function type(page, text) {
  await page.$eval("#search", (box) => box.select());
  await page.focus("#search");
  await page.keyboard.type(text);
}

// The address settles shortly after a move.
const awaitAddress = (page) => waitUntil(page, () => location.hash === window.viewer.address.hash);

const ACTIONS = {
  click: (page, selector) => page.click(selector),
  screenshot: (page, path) => page.screenshot({ path }),
  width: (page, width) => resize(page, Number(width)),
  call: async (page, name) => page.mouse.click(...(await locateCall(page, name))),
  fit: async (page, name) => page.mouse.click(...(await locateCall(page, name)), { count: 2 }),
  // Clicks the middle of the longest wait of the track with that name.
  async wait(page, name) {
    const place = await page.evaluate((name) => {
      const { run, timeline } = window.viewer;
      timeline.scroller.scrollIntoView({ block: "nearest" });
      const { y, track } = timeline.lines.find((l) => l.isActivity && l.track.name === name);
      const { starts, durations } = run.samples;
      const [wait] = [...track.activity.waits].sort((a, b) => durations[b] - durations[a]);
      const box = timeline.canvas.getBoundingClientRect();
      const x = timeline.x(starts[wait] + durations[wait] / 2);
      return [box.x + x, box.y + y + 8 - timeline.scroller.scrollTop].map(Math.round);
    }, name);
    await page.mouse.click(...place);
  },
  async flame(page, depth) {
    await page.$eval("#flame", (flame) => flame.scrollIntoView({ block: "center" }));
    await page.click("#flame canvas", { offset: { x: 14, y: 14 + 19 * depth } });
  },
  async press(page, keys) {
    for (const key of keys.split(" ")) await page.keyboard.press(key);
  },
  // Presses Tab until what has the focus holds that text, or has that id.
  async tabTo(page, text) {
    const arrived = (text) => {
      const { id, innerText, tagName } = document.activeElement;
      return id === text || (["BUTTON", "SUMMARY"].includes(tagName) && innerText.includes(text));
    };
    for (let presses = 0; !(await page.evaluate(arrived, text)); presses++) {
      if (presses > 100) throw new Error(`Tab never reaches ${text}`);
      await page.keyboard.press("Tab");
    }
  },
  async search(page, text) {
    await type(page, text);
    await waitUntil(page, (text) => window.viewer.query === text, text);
  },
  async searchAndEnter(page, text) {
    await type(page, `${text}\n`);
  },
  async reload(page) {
    await awaitAddress(page);
    await page.reload();
    await awaitPage(page);
  },
  back: (page) =>
    page.evaluate(() => {
      history.back();
      return new Promise((done) => addEventListener("popstate", () => done(), { once: true }));
    }),
};

const look = (page) =>
  page.evaluate(async () => {
    const { viewer } = window;
    if (!viewer) return { body: document.body.innerText };
    await viewer.searching;
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    await viewer.selecting;
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const colors = (canvas) =>
      canvas.width &&
      new Set(
        new Uint32Array(
          canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
        ),
      ).size;
    const { timeline, flame, run } = viewer;
    const [panel, calls] = all("#details, #calls").map((e) => e.getBoundingClientRect());
    const row = timeline.selected >= 0 && timeline.rowOf(timeline.selected);
    const y = timeline.lines.find((line) => line.row === row)?.y - timeline.scroller.scrollTop;
    return {
      ...Object.fromEntries(
        all("#title, #facts, #attention, #details, #matches").map((e) => [e.id, e.innerText]),
      ),
      table: all("tbody tr").map((tr) =>
        all("code, td:not(:first-child)", tr).map((cell) => cell.textContent),
      ),
      green: all(".good").length > 0,
      tracks: timeline.tracks.map((track) => track.name),
      span: Math.round(timeline.span),
      selected: row ? run.fn(timeline.selected).name : null,
      selectedInView: y >= 0 && y < timeline.height,
      flame: flame.focus.fn.name,
      flameTops: flame.root.children.map((path) => path.fn.name),
      colors: Math.min(colors(timeline.canvas), colors(flame.canvas)),
      background: getComputedStyle(document.body).backgroundColor,
      overflows: document.documentElement.scrollWidth > innerWidth,
      covered:
        panel.left < calls.right &&
        calls.left < panel.right &&
        panel.top < calls.bottom &&
        calls.top < panel.bottom,
      foreign: all("img, iframe, a, svg").length,
    };
  });

await withPage(async (page) => {
  const [file, ...words] = process.argv.slice(2);
  const url = pathToFileURL(file).href;
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error.stack).slice(0, 500)));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const asked = request.url();
    if (!asked.startsWith(url) && !asked.startsWith("data:")) problems.push(`request: ${asked}`);
  });
  await page.goto(url);
  await awaitPage(page);
  const views = [await look(page)];
  for (let i = 0; i < words.length; i += 2) {
    await ACTIONS[words[i]](page, words[i + 1]);
    views.push(await look(page));
  }
  return { problems, views };
});
