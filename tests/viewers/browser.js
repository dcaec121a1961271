// Opens a local file in the headless Chromium that $CHROMIUM names.
import { chromium } from "playwright-core";

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

// Prints, as JSON, what `use` makes of a blank page.
export async function withPage(use, options = {}) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: QUIET });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    page.setDefaultTimeout(100_000);
    console.log(JSON.stringify(await use(page)));
  } finally {
    await browser.close();
  }
}
