// Runs the tool, and opens its pages in headless Chromium. Browsers are found on
// PATH, or through CHROMIUM and FIREFOX.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");
const TARGET = process.env.CARGO_TARGET_DIR ?? join(ROOT, "target");
export const BINARY =
  process.env.STORMLOG_PEAK ?? join(TARGET, "debug/stormlog-peak");
const CHROMIUM_NAMES = ["chromium", "chromium-browser", "google-chrome"];
const FIREFOX_NAMES = ["firefox", "firefox-esr"];
/** JSON is never trimmed, so a benchmark's can reach hundreds of megabytes. */
const LONGEST_OUTPUT = 2 ** 30;

/** Runs the tool and gives its standard output. */
export async function tool(...args) {
  const options = { maxBuffer: LONGEST_OUTPUT };
  const { stdout } = await promisify(execFile)(BINARY, args, options);
  return stdout;
}

/** Gives the `breakdown` of the tool's JSON. */
export async function breakdown(...args) {
  return JSON.parse(await tool(...args, "--format", "json")).breakdown;
}

/** Gives the path in `variable`, or else the first of `names` on PATH. */
function findBrowser(variable, names) {
  const folders = process.env.PATH.split(delimiter);
  const candidates = folders.flatMap((folder) =>
    names.map((name) => join(folder, name)),
  );
  const path = process.env[variable] ?? candidates.find(existsSync);
  if (!path) {
    throw new Error(`Install ${names[0]}, or set ${variable} to its path.`);
  }
  return path;
}

export function findChromium() {
  return findBrowser("CHROMIUM", CHROMIUM_NAMES);
}

export function findFirefox() {
  return findBrowser("FIREFOX", FIREFOX_NAMES);
}

export function launch() {
  return chromium.launch({ executablePath: findChromium() });
}

/**
 * Opens a report. Every console message, error, dialog and request is added to
 * `problems`. Any option but `fragment` goes to Playwright.
 */
export async function open(
  browser,
  file,
  problems,
  { fragment = "", ...options } = {},
) {
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ viewport, ...options });
  const url = pathToFileURL(file).href;
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("request", (request) => {
    if (request.url().split("#")[0] !== url) {
      problems.push(`request: ${request.url()}`);
    }
  });
  await page.goto(url + fragment);
  if (file.endsWith(".html")) {
    await page.waitForSelector("#total");
  }
  return page;
}

/** Reads the bytes that the page shows for its moment. */
export async function total(page) {
  return Number(await page.getAttribute("#total", "data-bytes"));
}
