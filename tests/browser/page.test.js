// Drives each view of the interactive report.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { breakdown, open, tool, total } from "./browser.js";
import { choose, press, show, widthOf } from "./gestures.js";
import { EXAMPLE, TRACE, browser, folder, withPage } from "./session.js";

const REAL_FOLDER = process.env.STORMLOG_PEAK_SNAPSHOTS;
const VIEWS = [
  "Tree",
  "Flamegraph",
  "Allocations",
  "Segments",
  "Categories",
  "Modules",
  "Summary",
  "Settings",
];
/** A JavaScript number cannot hold addresses from here on exactly. */
const WIDE_ADDRESS = 0xff00000000000001n;

/** Writes a snapshot with 512 bytes for each list of frames on each device. */
function writeSnapshot(name, ...devices) {
  const traces = devices.map((stacks) =>
    stacks.map((frames, index) => ({
      action: "alloc",
      addr: `ADDRESS ${WIDE_ADDRESS + 512n * BigInt(index)}`,
      size: 512,
      time_us: index,
      frames,
    })),
  );
  const text = JSON.stringify({ segments: [], device_traces: traces });
  const path = join(folder, name);
  writeFileSync(path, text.replace(/"ADDRESS (\d+)"/g, "$1"));
  return path;
}

test("every view draws on odd real files", { skip: !REAL_FOLDER }, async () => {
  for (const name of [
    "private-pools-no-trace.pickle",
    "notebook-finetune.pickle",
    "edited-inconsistent.pickle",
    "ten-streams.pickle",
  ]) {
    const input = join(REAL_FOLDER, name);
    await withPage({ args: [input] }, async (page) => {
      for (const view of VIEWS) {
        await show(page, view);
      }
      assert.equal(await total(page), (await breakdown(input)).bytes);
    });
  }
});

test("each metric has its own peak", async () => {
  await withPage({ args: [EXAMPLE] }, async (page) => {
    for (const metric of ["requested", "reserved", "active"]) {
      await choose(page, "Metric", metric);
      const { bytes } = await breakdown(EXAMPLE, "--metric", metric);
      assert.equal(await total(page), bytes, metric);
    }
  });
});

test("keys and clicks move the moment, and the fragment keeps it", async () => {
  const fragment = "#view=segments&at=100";
  await withPage({ args: [EXAMPLE], fragment }, async (page) => {
    const tab = page.getByRole("tab", { selected: true });
    assert.equal(await tab.textContent(), "Segments");

    await page.keyboard.press("ArrowRight");
    const next = await breakdown(EXAMPLE, "--at", "101");
    assert.equal(await total(page), next.bytes);
    await page.waitForURL(/view=segments.*at=101$/);

    await page.click("#timeline", { position: { x: 500, y: 100 } });
    const event = await page.inputValue("#event");
    assert.ok(Number(event) > 700 && Number(event) < 850, event);
    const marked = page.locator("#events [aria-current=true] td").first();
    assert.equal(await marked.textContent(), event);

    await press(page, "Out of memory");
    const oom = await breakdown(EXAMPLE, "--at", "oom");
    assert.equal(await page.inputValue("#event"), String(oom.event));

    await page.fill("#event", "101");
    await page.press("#event", "Enter");
    assert.equal(await total(page), next.bytes);
  });
});

test("a profiler trace has instances of modules, and no segments", async () => {
  await withPage({ args: [TRACE], fragment: "#view=modules" }, async (page) => {
    assert.match(await page.textContent("#view thead"), /instances.*wall/);
    await show(page, "Segments");
    assert.match(await page.textContent("#view"), /does not show its segments/);
  });
});

test("the summary and the settings say what the JSON does", async () => {
  const { bytes } = await breakdown(EXAMPLE);
  const fragment = "#view=summary";
  await withPage({ args: [EXAMPLE], fragment }, async (page) => {
    const summary = await page.textContent("#view");
    assert.ok(summary.includes(bytes.toLocaleString("en-US")));
    assert.match(
      await page.textContent("#alerts"),
      /Out of memory.*not fragmentation/,
    );
    await show(page, "Settings");
    assert.match(await page.textContent("#view"), /expandable_segmentsFalse/);
  });
});

test("files and devices have menus, and wide addresses stay exact", async () => {
  const frames = [{ name: "f", filename: "a.py", line: 1 }];
  const two = writeSnapshot(
    "two.json",
    [frames, frames],
    [frames, frames, frames],
  );
  const fragment = "#view=allocations";
  await withPage({ args: [two, EXAMPLE], fragment }, async (page) => {
    assert.equal(await total(page), (await breakdown(EXAMPLE)).bytes);
    await choose(page, "File", "two.json");
    await page.waitForSelector("#total[data-bytes='1536']");
    assert.match(await page.textContent("#allocations"), /0xff00000000000401/);
    await choose(page, "Device", { label: "0" });
    await page.waitForSelector("#total[data-bytes='1024']");
  });
});

test("names and source lines stay text, and repeated frames are shortened", async () => {
  const names = ["</script>", "<!--<script>", "<img src=x onerror=alert(1)>"];
  const frames = [...Array(9).fill("recurse"), ...names].map((name) => ({
    name,
    filename: "/p/a.py",
    line: 2,
  }));
  const input = writeSnapshot('<img src=x>".json', [frames, frames]);
  const source = join(folder, "source");
  mkdirSync(source);
  writeFileSync(join(source, "a.py"), "import torch\nx = '<b>bold</b>'\n");
  await withPage({ args: [input, "--source-root", source] }, async (page) => {
    for (const view of VIEWS) {
      await show(page, view);
    }
    await show(page, "Allocations");
    await page.locator("#allocations tbody tr").first().click();
    const detail = await page.textContent("#detail");
    for (const text of [...names, "x = '<b>bold</b>'", "9 times in all"]) {
      assert.ok(detail.includes(text), text);
    }
    assert.equal(await page.locator("img, #detail b").count(), 0);
  });
});

test("the theme follows the system, and no view is wider than a laptop", async () => {
  const options = {
    args: [EXAMPLE],
    colorScheme: "dark",
    viewport: { width: 1024, height: 700 },
  };
  await withPage(options, async (page) => {
    const background = () => getComputedStyle(document.body).backgroundColor;
    assert.equal(await page.evaluate(background), "rgb(18, 22, 28)");
    await page.emulateMedia({ colorScheme: "light" });
    assert.equal(await page.evaluate(background), "rgb(255, 255, 255)");

    const fits = () => document.documentElement.scrollWidth <= innerWidth;
    for (const view of VIEWS) {
      await show(page, view);
      assert.ok(await page.evaluate(fits), view);
    }
  });
});

test("the SVG zooms when opened", async () => {
  const file = join(folder, "peak.svg");
  const problems = [];
  await tool(EXAMPLE, "-o", file);
  const page = await open(browser, file, problems);
  const box = page.locator("g:has(> title:text('train.py:42')) > rect").first();
  const before = await widthOf(box);
  await box.dispatchEvent("click");
  assert.ok((await widthOf(box)) > 2 * before);
  assert.deepEqual(problems, []);
});
