// Copies from the report where the Clipboard API is missing or refused, and
// pastes the result with the keyboard. The browser is given its pages directly,
// so nothing is sent over a network.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "./browser.js";
import { EXAMPLE, browser, folder } from "./session.js";
import { LAPTOP, clickOn, middleOf, rowNamed } from "./tree-gestures.js";

/** Unlike localhost, this name gives no secure context. */
const SITE = "http://report.test";
const FILE = join(folder, "copying.html");
await tool(EXAMPLE, "-o", FILE);
const PAGES = {
  "/plain": readFileSync(FILE, "utf8"),
  "/framed": `<iframe sandbox="allow-scripts" src="/plain" width="1340" height="620"></iframe>`,
};

async function withSite(path, body) {
  const context = await browser.newContext({ viewport: LAPTOP });
  await context.route("**/*", (route) => {
    const { pathname } = new URL(route.request().url());
    return route.fulfill({
      contentType: "text/html",
      body: PAGES[pathname] ?? "",
    });
  });
  try {
    const page = await context.newPage();
    await page.goto(SITE + path);
    const report = page.frames().at(-1);
    await report.waitForSelector("#total");
    await body(page, report);
  } finally {
    await context.close();
  }
}

async function pasted(page) {
  const editor = await page.context().newPage();
  await editor.setContent("<textarea></textarea>");
  await clickOn(editor.locator("textarea"));
  await editor.keyboard.press("ControlOrMeta+V");
  const text = await editor.inputValue("textarea");
  await editor.close();
  return text;
}

async function copiedBy(page, report, name) {
  await clickOn(report.getByRole("button", { name }));
  await report.locator(`[data-key^='${name}']:text-is('Copied')`).waitFor();
  return pasted(page);
}

for (const path of Object.keys(PAGES)) {
  test(`a zoomed tree and its stacks are copied with their callers: ${path}`, async () => {
    await withSite(path, async (page, report) => {
      assert.ok(await report.evaluate(() => !navigator.clipboard));
      const { x, y } = await middleOf(rowNamed(report, "forward train.py:24"));
      await page.mouse.dblclick(x, y);
      const callers = /<module> .* › forward train.py:41 › .*train.py:24/;
      assert.match(await copiedBy(page, report, "Copy as text"), callers);
      assert.match(await copiedBy(page, report, "Copy path"), callers);
      assert.match(
        await copiedBy(page, report, "Copy stack"),
        /innermost first:[^]*train.py:24\n[^]*_call_impl module.py[^]*<module>/,
      );
    });
  });
}

test("if the browser refuses to copy, the text is shown selected", async () => {
  await withSite("/plain", async (page) => {
    await page.evaluate(() => {
      document.execCommand = () => false;
    });
    await clickOn(page.getByRole("button", { name: "Copy as text" }));
    const text = await page.getByLabel("Text to copy").inputValue();
    assert.match(text, /forward train.py:24/);
    await page.keyboard.press("ControlOrMeta+C");
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "detached" });
    assert.equal(await pasted(page), text);
  });
});
