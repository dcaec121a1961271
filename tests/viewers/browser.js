// Opens a local file in the headless Chromium or Firefox that $BROWSER names.
import { basename } from "node:path";
import puppeteer from "puppeteer-core";

const CHROMIUM = {
  browser: "chrome",
  pipe: true,
  args: ["--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-component-update"],
};
const FIREFOX = { browser: "firefox" };
const PATIENCE_MS = 100_000;

// Prints, as JSON, what `use` makes of a blank page. With $DARK the system's theme is dark.
export async function withPage(use) {
  const executablePath = process.env.BROWSER;
  const isFirefox = basename(executablePath).startsWith("firefox");
  const dark = Boolean(process.env.DARK);
  const browser = await puppeteer.launch({
    ...(isFirefox ? FIREFOX : CHROMIUM),
    executablePath,
    extraPrefsFirefox: { "layout.css.prefers-color-scheme.content-override": dark ? 0 : 1 },
    defaultViewport: { width: 1280, height: 900 },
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
