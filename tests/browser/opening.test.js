// Reads the first screen of a laptop, and chooses its findings and lines.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { formatSize } from "../../src/render/page/script/format.js";
import { ROOT, tool, total } from "./browser.js";
import { choose, clickMiddle, pixels, press } from "./gestures.js";
import { EXAMPLE, LAPTOP, folder, withPage } from "./session.js";

const FRAGMENTED = join(
  ROOT,
  "fixtures/cuda/captures/sequence-default/snapshot.pickle.gz",
);

function onLaptop(args, body) {
  return withPage({ args, viewport: LAPTOP }, body);
}

async function report(...args) {
  return JSON.parse(await tool(...args, "--format", "json"));
}

async function assertOnFirstScreen(page, text) {
  const box = await page
    .getByText(text)
    .filter({ visible: true })
    .first()
    .boundingBox();
  assert.ok(box.y >= 0 && box.y + box.height <= LAPTOP.height, String(text));
}

/** Gives the tooltip just below the peak of the plot. */
async function tipBelowPeak(page) {
  const marker = await page.locator("#timeline .moment").boundingBox();
  await page.mouse.move(marker.x + 1, marker.y + 20);
  return page.getByRole("tooltip").innerText();
}

test("the first screen has the peak, the verdict, the findings and the largest line", async () => {
  const { breakdown, findings } = await report(EXAMPLE);
  await onLaptop([EXAMPLE], async (page) => {
    await assertOnFirstScreen(page, formatSize(breakdown.bytes));
    await assertOnFirstScreen(page, "Predicted not to fit");
    await assertOnFirstScreen(page, "This is not fragmentation");
    await assertOnFirstScreen(page, "forward train.py:24");
    assert.ok(findings.length > 1);
    for (const { advice } of findings) {
      await assertOnFirstScreen(page, advice.replaceAll("`", ""));
    }
  });
});

test("a warning is on the first screen, beside the verdict", async () => {
  // This simulated trace ends with a block that its final state lacks.
  const segment = {
    device: 0,
    address: 4096,
    total_size: 2 ** 21,
    stream: 0,
    segment_type: "small",
    blocks: [{ size: 2 ** 21, state: "inactive", frames: [] }],
  };
  const trace = [
    { action: "alloc", addr: 4096, size: 512 },
    { action: "alloc", addr: 8192, size: 512 },
    { action: "free_requested", addr: 8192, size: 512 },
    { action: "free_completed", addr: 8192, size: 512 },
  ];
  const input = join(folder, "inconsistent.json");
  const snapshot = { segments: [segment], device_traces: [trace] };
  writeFileSync(input, JSON.stringify(snapshot));
  await onLaptop([input], async (page) => {
    await assertOnFirstScreen(page, "The file is inconsistent");
    await assertOnFirstScreen(page, "holds no out-of-memory");
  });
});

test("a finding marks its memory and draws the level that its cure gives", async () => {
  const { findings } = await report(EXAMPLE);
  await onLaptop([EXAMPLE], async (page) => {
    const plain = await pixels(page);
    const rows = page.locator("#findings tbody tr");
    for (const [index, finding] of findings.entries()) {
      await clickMiddle(page, rows.nth(index));
      assert.notEqual(await pixels(page), plain);
      const tip = await tipBelowPeak(page);
      assert.match(tip, /memory that the change frees/);
      const [, cured] = /([\d.]+) GiB after the change/.exec(tip);
      assert.ok(Number(cured) <= parseFloat(formatSize(finding.peak_after)));
    }
    await page.mouse.down();
    await page.mouse.up();
    assert.match(await page.textContent("#band .lines"), /train\.py:24/);

    await clickMiddle(page, rows.last());
    assert.equal(await pixels(page), plain);
  });
});

test("a setting's finding goes to reserved bytes, and another metric ends it", async () => {
  const { breakdown } = await report(FRAGMENTED, "--metric", "reserved");
  await onLaptop([FRAGMENTED], async (page) => {
    await clickMiddle(page, page.getByText("expandable_segments:True"));
    assert.equal(await total(page), breakdown.bytes);
    assert.match(await page.textContent("#cure"), /unused cache/);
    await choose(page, "Metric", "allocated");
    assert.equal(await page.locator("#cure").count(), 0);
    assert.equal(
      await page.locator("#findings [aria-current=true]").count(),
      0,
    );
  });
});

test("the largest line leads to the row that holds all its bytes", async () => {
  await onLaptop([EXAMPLE], async (page) => {
    await press(page, "Start");
    const figure = await page.locator("#facts dd b").first().textContent();
    await clickMiddle(page, page.locator("#facts .link").first());
    const row = page.getByRole("treeitem", { selected: true });
    const bytes = Number(await row.getAttribute("data-bytes"));
    assert.equal(formatSize(bytes), figure.trim());
    assert.match(await row.textContent(), /forward train\.py:24/);
    const box = await row.boundingBox();
    assert.ok(box.y + box.height <= LAPTOP.height + 1);
  });
});

test("a click right after typing an event is not lost", async () => {
  const { breakdown } = await report(EXAMPLE, "--at", "end");
  await onLaptop([EXAMPLE], async (page) => {
    await page.locator("#event").click({ clickCount: 3 });
    await page.keyboard.type("101");
    await clickMiddle(page, page.getByRole("button", { name: "End" }));
    assert.equal(await total(page), breakdown.bytes);
    assert.equal(await page.inputValue("#event"), String(breakdown.event));
  });
});

test("the plot stays where it is, whatever is said of the moment", async () => {
  const viewport = { width: 960, height: 900 };
  await withPage({ args: [EXAMPLE], viewport }, async (page) => {
    const tops = new Set();
    for (const event of ["0", "1500", "1900", "2192"]) {
      await page.fill("#event", event);
      tops.add((await page.locator("#timeline").boundingBox()).y);
    }
    assert.equal(tops.size, 1);
  });
});

test("a state that was saved at the failure still marks its largest gap", async () => {
  const saved = join(folder, "saved.pickle");
  await tool(EXAMPLE, "--at", "oom", "-o", saved);
  await withPage(
    { args: [saved], fragment: "#view=segments" },
    async (page) => {
      assert.match(await page.textContent(".readout"), /out of memory/);
      assert.equal(await page.locator("#largest-gap").count(), 1);
    },
  );
});

test("the keys work after a click on a checkbox", async () => {
  await onLaptop([EXAMPLE], async (page) => {
    const event = Number(await page.inputValue("#event"));
    await clickMiddle(page, page.getByLabel("Invert"));
    await page.keyboard.press("ArrowRight");
    assert.equal(await page.inputValue("#event"), String(event + 1));
  });
});
