// Opens a local file in the headless Chromium or Firefox that $BROWSER names.
import { basename } from "node:path";
import { setTimeout } from "node:timers/promises";
import puppeteer from "puppeteer-core";

const CHROMIUM = {
  browser: "chrome",
  pipe: true,
  args: ["--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-component-update"],
};
const FIREFOX = { browser: "firefox" };
const PATIENCE_MS = 100_000;
const POLL_MS = 20;
const HEIGHT = 900;

// Puppeteer's waitForFunction compiles its condition in the page, which a report's content security
// policy forbids in Firefox 140.
export async function waitUntil(page, condition, ...values) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await page.evaluate(condition, ...values))) {
    if (Date.now() > deadline) throw new Error(`never true: ${condition}`);
    await setTimeout(POLL_MS);
  }
}

// Puppeteer also sets the screen's orientation, for which Firefox 140 has no command.
export async function resize(page, width) {
  await page.setViewport({ width, height: HEIGHT }).catch((error) => {
    if (!error.message.includes("setScreenOrientationOverride")) throw error;
  });
  await waitUntil(page, (width) => innerWidth === width, width);
}

// Prints, as JSON, what `use` makes of a blank page. With $DARK the system's theme is dark.
export async function withPage(use) {
  const executablePath = process.env.BROWSER;
  const isFirefox = basename(executablePath).startsWith("firefox");
  const dark = Boolean(process.env.DARK);
  const browser = await puppeteer.launch({
    ...(isFirefox ? FIREFOX : CHROMIUM),
    executablePath,
    extraPrefsFirefox: { "layout.css.prefers-color-scheme.content-override": dark ? 0 : 1 },
    defaultViewport: { width: 1280, height: HEIGHT },
    timeout: PATIENCE_MS,
  });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    if (dark && !isFirefox) {
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
    }
    console.log(JSON.stringify(await use(page)));
  } finally {
    await browser.close();
  }
}
