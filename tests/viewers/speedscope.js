// node speedscope.js FILE: imports the file into speedscope, and prints speedscope's own export of
// it with the warnings that it gave.
import { readFileSync } from "node:fs";
import { withPage } from "./browser.js";

await withPage(async (page) => {
  const warnings = [];
  page.on(
    "console",
    (message) => /Tried to end|still open/.test(message.text()) && warnings.push(message.text()),
  );
  const refused = new Promise((_, reject) =>
    page.on("dialog", (dialog) => reject(new Error(dialog.message()))),
  );
  await page.goto(new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href);
  await page.setInputFiles("input[type=file]", process.argv[2]);
  const [download] = await Promise.race([
    refused,
    Promise.all([page.waitForEvent("download"), page.getByText("Export").click()]),
  ]);
  return { warnings, ...JSON.parse(readFileSync(await download.path(), "utf8")) };
});
