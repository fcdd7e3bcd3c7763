// Runs the tool and opens its pages in headless Chromium, found on PATH or through CHROMIUM.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");
const BINARY = process.env.STORMLOG_PEAK ?? join(process.env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "debug/stormlog-peak");

export function tool(...args) {
  return execFileSync(BINARY, args, { encoding: "utf8", maxBuffer: 1 << 30 });
}

export function launch() {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path");
  return chromium.launch({ executablePath });
}

/** Opens a report. Every console message, error, dialog and request is added to `problems`. */
export async function open(browser, file, problems, fragment = "", options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const url = pathToFileURL(file).href;
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => request.url().split("#")[0] !== url && problems.push(`request: ${request.url()}`));
  await page.goto(url + fragment);
  if (file.endsWith(".html")) await page.waitForSelector("#total");
  return page;
}
