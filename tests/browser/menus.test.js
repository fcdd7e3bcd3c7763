// Chooses among files and devices.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { open, tool } from "./browser.js";
import { choose, press } from "./gestures.js";
import { EXAMPLE, browser, folder, withPage } from "./session.js";

const FAILURE = { action: "oom", size: 2 ** 30, stream: 0, device_free: 0 };

/** Gives the events of a block that is made and freed. */
function life(size) {
  const actions = ["alloc", "free_requested", "free_completed"];
  return actions.map((action) => ({ action, addr: 4096, size, stream: 0 }));
}

/** Writes a simulated snapshot with one trace for each device. */
function writeTraces(name, ...traces) {
  const path = join(folder, name);
  writeFileSync(path, JSON.stringify({ segments: [], device_traces: traces }));
  return path;
}

function waitForDevice(page, device) {
  return page.getByText(`device ${device} · `).waitFor();
}

test("a file opens on the device that ran out, and its others lead there", async () => {
  const three = writeTraces(
    "three.json",
    life(1000),
    [...life(1000), FAILURE],
    life(1000),
  );
  await withPage({ args: [EXAMPLE, three] }, async (page) => {
    await choose(page, "File", { label: "three.json (out of memory)" });
    await waitForDevice(page, 1);
    await choose(page, "Device", { label: "2" });
    await waitForDevice(page, 2);
    assert.doesNotMatch(await page.textContent("#alerts"), /--device/);
    await press(page, "Show device 1");
    await waitForDevice(page, 1);
    assert.match(await page.textContent("#alerts"), /Out of memory at event 3/);
  });
});

test("the metric and the grouping stay when the file or the device changes", async () => {
  const two = writeTraces("two.json", life(1000), life(700));
  await withPage({ args: [EXAMPLE, two] }, async (page) => {
    await choose(page, "Metric", "requested");
    await choose(page, "Group by", "category");
    await choose(page, "File", "two.json");
    await page.waitForSelector("#total[data-bytes='1000']");
    await choose(page, "Device", { label: "1" });
    await page.waitForSelector("#total[data-bytes='700']");
    assert.equal(await page.getByLabel("Group by").inputValue(), "category");
  });
});

test("an input that the menu lacks is named, as text", async () => {
  const damaged = join(folder, '<b>"damaged".pickle');
  writeFileSync(damaged, Buffer.from([0x80, 0x04, 0x7d]));
  const file = join(folder, "job.html");
  const inputs = [EXAMPLE, damaged, writeTraces("empty.json")];
  await assert.rejects(tool(...inputs, "-o", file));

  const problems = [];
  const page = await open(browser, file, problems);
  const alerts = await page.textContent("#alerts");
  await page.close();
  assert.match(alerts, /Could not be read, and left out: <b>"damaged"\.pickle/);
  assert.match(alerts, /no device memory, and are left out: empty\.json/);
  assert.deepEqual(problems, []);
});
