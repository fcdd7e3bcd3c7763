// Shows reports as a notebook does: several in one page, with scripts and without.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, ROOT, breakdown, tool, total } from "./browser.js";
import { EXAMPLE, TRACE, browser, folder } from "./session.js";

const OWN_CONTENT = "<h1>Notes</h1><table><tr><td>cell</td></tr></table>";
/** Longer than the page waits before it would write the URL's fragment. */
const SETTLE_MILLISECONDS = 200;

/** Gives the HTML that a notebook gets from a function of the Python package. */
function embedded(name, ...inputs) {
  const script =
    "import sys, stormlog_peak\n" +
    `print(stormlog_peak.${name}(*sys.argv[1:])._repr_html_())`;
  const env = {
    ...process.env,
    PYTHONPATH: join(ROOT, "python"),
    PYTHONUTF8: "1",
    STORMLOG_PEAK: BINARY,
  };
  const args = ["-B", "-c", script, ...inputs];
  return execFileSync("python3", args, { env, encoding: "utf8" });
}

/** Opens a page of `outputs`, and runs `body` on it. It fails on any error or request. */
async function withNotebook(outputs, options, body) {
  const page = await browser.newPage(options);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => problems.push(request.url()));
  try {
    await page.setContent(OWN_CONTENT + outputs.join(""));
    await body(page);
  } finally {
    await page.close();
  }
  assert.deepEqual(problems, []);
}

function ownStyles(page) {
  return page.evaluate(() =>
    ["body", "h1", "td"].map((tag) => {
      const style = getComputedStyle(document.querySelector(tag));
      return [style.font, style.margin, style.padding, style.color];
    }),
  );
}

test("reports disturb neither each other nor the notebook", async () => {
  let plainStyles;
  await withNotebook([], {}, async (page) => {
    plainStyles = await ownStyles(page);
  });
  const outputs = [
    embedded("report", EXAMPLE),
    embedded("report", TRACE),
    embedded("diff", EXAMPLE, EXAMPLE),
  ];
  await withNotebook(outputs, {}, async (page) => {
    const [first, second] = page.mainFrame().childFrames();
    const tracePeak = (await breakdown(TRACE)).bytes;
    assert.equal(await total(first), (await breakdown(EXAMPLE)).bytes);
    assert.equal(await total(second), tracePeak);

    await first.getByRole("tab", { name: "Flamegraph" }).click();
    await first.getByLabel("Metric", { exact: true }).selectOption("reserved");
    await page.waitForTimeout(SETTLE_MILLISECONDS);
    const reserved = await breakdown(EXAMPLE, "--metric", "reserved");
    assert.equal(await total(first), reserved.bytes);
    assert.equal(await total(second), tracePeak);
    assert.equal(await second.locator(".flame").count(), 0);

    assert.equal(page.url(), "about:blank");
    assert.deepEqual(await ownStyles(page), plainStyles);
    // Only the diff, which has no interactive page, shows its preview.
    assert.equal(await page.locator("dl:visible").count(), 1);
  });
});

test("the preview shows where scripts are blocked or stripped", async () => {
  const output = embedded("report", EXAMPLE);
  const stripped = output
    .replace(/<iframe.*<\/iframe>/s, "")
    .replace(/ style="[^"]*"/g, "");
  const [peak] = (await tool(EXAMPLE)).match(/[\d,]+ bytes/);
  for (const html of [output, stripped]) {
    await withNotebook([html], { javaScriptEnabled: false }, async (page) => {
      assert.ok(await page.getByText(peak).first().isVisible());
      assert.ok(await page.locator("td pre").first().isVisible());
      assert.equal(await page.locator("iframe:visible").count(), 0);
      const image = page.getByAltText("Memory over events");
      assert.ok((await image.boundingBox()).height > 200);
    });
  }
});

test("a name stays text, in the frame and in the preview", async () => {
  const name = '"><i class="x"><svg \\1></svg>&amp;';
  const frames = [{ filename: "train.py", line: 1, name }];
  const block = { addr: 1 << 30, size: 512, frames };
  const actions = ["alloc", "free_requested", "free_completed"];
  const trace = actions.map((action) => ({ action, ...block }));
  const path = join(folder, "odd.json");
  writeFileSync(path, JSON.stringify({ segments: [], device_traces: [trace] }));
  const shown = (await breakdown(path)).tree.children[0].name;
  assert.ok(shown.startsWith('"><i class="x">'));
  await withNotebook([embedded("report", path)], {}, async (page) => {
    const [frame] = page.mainFrame().childFrames();
    await frame.getByText(shown).first().waitFor();
    assert.ok((await page.textContent("td pre")).includes(shown));
    assert.equal(await page.locator("i").count(), 0);
  });
});
