// node speedscope.js FILE: imports the file into speedscope, and prints speedscope's own export of
// it with the warnings that it gave.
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
  await (await page.waitForSelector("input[type=file]")).uploadFile(process.argv[2]);
  const button = await Promise.race([refused, page.waitForSelector("::-p-text(Export)")]);
  // It offers the export as a download, by way of a blob.
  const exported = await button.evaluate(
    (button) =>
      new Promise((resolve) => {
        URL.createObjectURL = (blob) => resolve(blob.text()) ?? "#";
        button.click();
      }),
  );
  return { warnings, ...JSON.parse(exported) };
});
