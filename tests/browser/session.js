// Gives a test file one browser and one temporary folder.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { ROOT, launch, open, tool } from "./browser.js";

export const EXAMPLE = join(ROOT, "fixtures/example.pickle.gz");
export const TRACE = join(ROOT, "fixtures/profiler/transformer-2.16.json.gz");

export const LAPTOP = { width: 1366, height: 650 };

export const folder = mkdtempSync(join(tmpdir(), "stormlog-peak-"));
export const browser = await launch();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Writes a report with the arguments `args`, opens it, and runs `body` on it.
 * It fails on any console message or request.
 */
export async function withPage({ args, ...options }, body) {
  const file = join(folder, "report.html");
  const problems = [];
  await tool(...args, "-o", file);
  const page = await open(browser, file, problems, options);
  try {
    await body(page);
  } finally {
    await page.close();
  }
  assert.deepEqual(problems, []);
}
