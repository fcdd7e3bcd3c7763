// Times the interactive report of each input given: node bench.js SNAPSHOT...
// Set STORMLOG_PEAK to a release build. Prints a Markdown table, and fails if a page's total is not the JSON's.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { launch, open, tool } from "./browser.js";

const folder = mkdtempSync(join(tmpdir(), "stormlog-peak-"));
const browser = await launch();

/** Milliseconds from a key press until its result has been painted. */
async function timeOneMove() {
  const start = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}

console.log("| Input | Page | Opens in | Slowest view's median move |\n| --- | ---: | ---: | ---: |");
for (const input of process.argv.slice(2)) {
  const [file, problems] = [join(folder, "page.html"), []];
  const { bytes } = JSON.parse(tool(input, "-o", file, "--format", "json")).breakdown;
  const page = await open(browser, file, problems);
  const opened = await page.evaluate(() => performance.now());
  assert.equal(Number(await page.getAttribute("#total", "data-bytes")), bytes);
  const medians = [];
  for (const tab of await page.getByRole("tab").all()) {
    await tab.click();
    const moves = [];
    for (let move = 0; move < 7; move++) moves.push(await page.evaluate(timeOneMove));
    medians.push([moves.sort((a, b) => a - b)[3], await tab.textContent()]);
  }
  const [slowest, view] = medians.sort((a, b) => b[0] - a[0])[0];
  console.log(`| ${basename(input)} | ${(statSync(file).size / 1e6).toFixed(2)} MB | ${(opened / 1e3).toFixed(2)} s | ${slowest.toFixed(0)} ms (${view}) |`);
  assert.deepEqual(problems, []);
  await page.close();
}
await browser.close();
rmSync(folder, { recursive: true });
