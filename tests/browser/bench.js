// Times the interactive report of each input: node bench.js SNAPSHOT...
// Set STORMLOG_PEAK to a release build. It prints a Markdown table, and fails
// if a page's total is not the JSON's.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { breakdown, launch, open, total } from "./browser.js";

/** The median of this many moves is past the first ones, which compile code. */
const MOVES = 7;

/** Runs in the page. It gives the milliseconds from a key press to a paint. */
async function timeOneMove() {
  const start = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}

async function medianMove(page) {
  const times = [];
  for (let move = 0; move < MOVES; move++) {
    times.push(await page.evaluate(timeOneMove));
  }
  return times.sort((a, b) => a - b)[Math.floor(MOVES / 2)];
}

async function slowestView(page) {
  let slowest = { milliseconds: 0 };
  for (const tab of await page.getByRole("tab").all()) {
    await tab.click();
    const milliseconds = await medianMove(page);
    if (milliseconds > slowest.milliseconds) {
      slowest = { milliseconds, name: await tab.textContent() };
    }
  }
  return slowest;
}

/** Gives the cells of one input's row. */
async function measure(browser, input, file) {
  const problems = [];
  const { bytes } = await breakdown(input, "-o", file);
  const page = await open(browser, file, problems);
  const opened = await page.evaluate(() => performance.now());
  assert.equal(await total(page), bytes);
  const slowest = await slowestView(page);
  assert.deepEqual(problems, []);
  await page.close();
  return [
    basename(input),
    `${(statSync(file).size / 1e6).toFixed(2)} MB`,
    `${(opened / 1e3).toFixed(2)} s`,
    `${slowest.milliseconds.toFixed(0)} ms (${slowest.name})`,
  ];
}

const folder = mkdtempSync(join(tmpdir(), "stormlog-peak-"));
const browser = await launch();
console.log("| Input | Page | Opens in | Slowest view's median move |");
console.log("| --- | ---: | ---: | ---: |");
for (const input of process.argv.slice(2)) {
  const cells = await measure(browser, input, join(folder, "page.html"));
  console.log(`| ${cells.join(" | ")} |`);
}
await browser.close();
rmSync(folder, { recursive: true });
