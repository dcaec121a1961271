// node report.js FILE [ACTION ARGUMENT]...: uses an HTML report as a person would, and prints what
// the page showed at first and after each action, with any errors and requests.
import { pathToFileURL } from "node:url";
import { withPage } from "./browser.js";

// Where the middle of a function's first call is on the screen.
const locateCall = (page, name) =>
  page.evaluate((name) => {
    const { run, timeline } = viewer;
    for (const { y, row } of timeline.lines) {
      const call = row?.calls.find((call) => run.fn(call).name === name);
      if (call === undefined) continue;
      const box = timeline.canvas.getBoundingClientRect();
      return [box.x + timeline.x(run.starts[call] + run.durations[call] / 2), box.y + y + 8];
    }
  }, name);

const ACTIONS = {
  click: (page, selector) => page.locator(selector).first().click(),
  press: (page, key) => page.keyboard.press(key),
  screenshot: (page, path) => page.screenshot({ path }),
  call: async (page, name) => page.mouse.click(...(await locateCall(page, name))),
  fit: async (page, name) => page.mouse.dblclick(...(await locateCall(page, name))),
  flame: (page, depth) => page.click("#flame canvas", { position: { x: 14, y: 14 + 19 * depth } }),
  async search(page, text) {
    await page.fill("#search", text);
    await page.waitForSelector(text ? "#matches:has-text('found')" : "#matches:empty", {
      state: "attached",
    });
  },
};

const look = (page) =>
  page.evaluate(async () => {
    await viewer.selecting;
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    const texts = (selector, within = document) =>
      [...within.querySelectorAll(selector)].map((e) => e.innerText);
    const colors = (canvas) =>
      new Set(
        new Uint32Array(
          canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
        ),
      ).size;
    return {
      ...Object.fromEntries(
        ["title", "facts", "attention", "details", "matches"].map((id) => [id, texts(`#${id}`)[0]]),
      ),
      table: [...document.querySelectorAll("tbody tr")].map((row) =>
        texts("code, td:not(:first-child)", row),
      ),
      tracks: viewer.timeline.tracks.map((track) => track.name),
      span: viewer.timeline.span,
      flame: viewer.flame.focus.fn.name,
      colors: Math.min(colors(viewer.timeline.canvas), colors(viewer.flame.canvas)),
      foreign: document.querySelectorAll("img, iframe, a, svg").length,
    };
  });

await withPage(async (page) => {
  const [file, ...words] = process.argv.slice(2);
  const url = pathToFileURL(file).href;
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on(
    "request",
    (request) => request.url() === url || problems.push(`request: ${request.url()}`),
  );
  await page.goto(url);
  await page.waitForSelector("body[data-state]");
  if (await page.$("body[data-state=broken]")) throw new Error(await page.innerText("#title"));
  const views = [await look(page)];
  for (let i = 0; i < words.length; i += 2) {
    await ACTIONS[words[i]](page, words[i + 1]);
    views.push(await look(page));
  }
  return { problems, views };
});
