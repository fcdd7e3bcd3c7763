// Drives each view of the interactive report. A test fails on any console message or request.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { ROOT, launch, open, tool } from "./browser.js";

const EXAMPLE = join(ROOT, "fixtures/simulated-oom.pickle.gz");
const TRACE = join(ROOT, "fixtures/profiler/transformer-2.16.json.gz");
const VIEWS = ["Tree", "Flamegraph", "Allocations", "Segments", "Categories", "Modules", "Summary", "Settings"];
const folder = mkdtempSync(join(tmpdir(), "stormlog-peak-"));
const browser = await launch();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const breakdown = (...args) => JSON.parse(tool(...args, "--format", "json")).breakdown;
const total = async (page) => Number(await page.getAttribute("#total", "data-bytes"));
const show = (page, view) => page.getByRole("tab", { name: view }).click();
const choose = (page, menu, value) => page.getByLabel(menu, { exact: true }).selectOption(value);
const pixels = (page) => page.locator("#timeline canvas").evaluate((canvas) => canvas.toDataURL());

async function withPage(args, body, fragment, options) {
  const file = join(folder, "report.html");
  const problems = [];
  tool(...args, "-o", file);
  const page = await open(browser, file, problems, fragment, options);
  await body(page);
  await page.close();
  assert.deepEqual(problems, []);
}

/** Own bytes by path, from the JSON tree. */
function ownBytes(node, prefix = "", found = {}) {
  for (const child of node.children) {
    if (child.self_bytes > 0) found[prefix + child.name] = child.self_bytes;
    ownBytes(child, `${prefix}${child.name} › `, found);
  }
  return found;
}

/** The same, from the rows of the fully expanded tree. */
async function shownBytes(page) {
  await page.getByLabel("Expand all").check();
  const rows = await page.getByRole("treeitem").evaluateAll((items) => items.map((row) => [Number(row.ariaLevel), row.title, Number(row.dataset.bytes), row.ariaExpanded]));
  const [found, names] = [{}, []];
  for (const [level, name, bytes, expanded] of rows) {
    names.splice(level - 1, Infinity, name);
    if (expanded === null) found[names.filter(Boolean).join(" › ")] = bytes;
  }
  return found;
}

async function assertFollowsJson(input, moments) {
  await withPage([input], async (page) => {
    for (const at of moments) {
      if (at === "end") await page.getByRole("button", { name: "End" }).click();
      else if (at !== "peak") await page.fill("#event", at).then(() => page.press("#event", "Enter"));
      const expected = breakdown(input, "--at", at);
      assert.equal(await total(page), expected.bytes, `${input} at ${at}`);
      assert.deepEqual(await shownBytes(page), ownBytes(expected.tree), `${input} at ${at}`);
    }
  });
}

test("the total and the tree are the JSON's at every moment tried", async () => {
  await assertFollowsJson(EXAMPLE, ["peak", "0", "333", "700", "1501", "end"]);
  await assertFollowsJson(TRACE, ["peak", "400", "1200", "end"]);
});

test("they are on real files too", { skip: !process.env.STORMLOG_PEAK_SNAPSHOTS }, async () => {
  const real = (name) => join(process.env.STORMLOG_PEAK_SNAPSHOTS, name);
  for (const name of ["training-step.pickle", "oom-three-devices.pickle", "ten-streams.pickle", "npu-expandable.pkl"]) {
    await assertFollowsJson(real(name), ["peak", "100", "590", "end"]);
  }
  for (const name of ["private-pools-no-trace.pickle", "notebook-finetune.pickle", "edited-inconsistent.pickle"]) {
    await withPage([real(name)], async (page) => {
      for (const view of VIEWS) await show(page, view);
      assert.equal(await total(page), breakdown(real(name)).bytes);
    });
  }
});

test("each metric has its own peak", () =>
  withPage([EXAMPLE], async (page) => {
    for (const metric of ["requested", "reserved", "active"]) {
      await choose(page, "Metric", metric);
      assert.equal(await total(page), breakdown(EXAMPLE, "--metric", metric).bytes, metric);
    }
  }));

test("keys and clicks move the moment, and the fragment keeps it", () =>
  withPage([EXAMPLE], async (page) => {
    assert.equal(await page.getByRole("tab", { selected: true }).textContent(), "Segments");
    await page.keyboard.press("ArrowRight");
    assert.equal(await total(page), breakdown(EXAMPLE, "--at", "101").bytes);
    await page.waitForURL(/view=segments.*at=101$/);
    await page.click("#timeline", { position: { x: 500, y: 100 } });
    const event = await page.inputValue("#event");
    assert.ok(Number(event) > 700 && Number(event) < 850, event);
    assert.equal(await page.locator("#events [aria-current=true] td").first().textContent(), event);
    await page.getByRole("button", { name: "Out of memory" }).click();
    assert.equal(await page.inputValue("#event"), String(breakdown(EXAMPLE, "--at", "oom").event));
  }, "#view=segments&at=100"));

test("the timeline has four modes, two axes, zoom, a minimap and a tooltip", () =>
  withPage([EXAMPLE], async (page) => {
    const pictures = new Set([await pixels(page)]);
    const drag = async (x, y, toX) => {
      await page.mouse.move(x, y);
      await page.mouse.down();
      await page.mouse.move(toX, y, { steps: 3 });
      await page.mouse.up();
    };
    const [plot, minimap] = [await page.locator("#timeline").boundingBox(), await page.locator("#minimap").boundingBox()];
    const changes = [
      ...["site", "segment", "allocation"].map((mode) => () => choose(page, "Stack by", mode)),
      () => page.getByRole("slider").fill("1"),
      () => drag(400, plot.y + 60, 600),
      () => drag(900, minimap.y + 10, 901),
      () => page.getByRole("button", { name: "Zoom out" }).click(),
      () => choose(page, "Axis", "time"),
    ];
    for (const change of changes) {
      await change();
      assert.ok(!pictures.has(await pixels(page)), String(change));
      pictures.add(await pixels(page));
    }
    await page.mouse.move(700, plot.y + 180);
    assert.match(await page.getByRole("tooltip").textContent(), /^event [\d,]+ .*allocated, .* reserved/);
  }));

test("the tree is searched, inverted, zoomed, copied and shown on the timeline", () =>
  withPage([EXAMPLE], async (page) => {
    const rows = page.getByRole("treeitem");
    await page.getByLabel("Invert").check();
    assert.deepEqual(await shownBytes(page), ownBytes(breakdown(EXAMPLE, "--by", "site").tree));
    await page.getByLabel("Invert").uncheck();
    await choose(page, "Group by", "category");
    assert.deepEqual(await shownBytes(page), ownBytes(breakdown(EXAMPLE, "--by", "category").tree));

    const before = [await pixels(page), await rows.count()];
    await rows.first().press("Enter");
    assert.notEqual(await pixels(page), before[0]);
    await rows.first().press("Space");
    assert.ok((await rows.count()) < before[1]);
    await page.getByRole("button", { name: "Zoom to chosen" }).click();
    assert.equal(await page.locator("[role=treeitem][aria-level='1']").count(), 1);
    await page.getByRole("button", { name: "Show all" }).click();

    await page.getByLabel("Search").fill("zeros_LIKE");
    assert.equal(await page.locator("mark").textContent(), "zeros_like");
    await page.evaluate(() => void (navigator.clipboard.writeText = async (text) => void (globalThis.copied = text)));
    await page.getByRole("button", { name: "Copy as text" }).click();
    assert.match(await page.evaluate(() => globalThis.copied), /1\.37 GiB .* optimizer › .* aten::zeros_like\n/);
  }));

test("a flamegraph box zooms to the full width", () =>
  withPage([EXAMPLE], async (page) => {
    const box = page.locator(".flame button", { hasText: "forward model.py:72" });
    const whole = (await page.locator(".flame").boundingBox()).width;
    assert.ok((await box.boundingBox()).width < whole / 2);
    await box.click();
    assert.equal(Math.round((await box.boundingBox()).width), Math.round((await page.locator(".flame").boundingBox()).width));
  }, "#view=flame"));

test("allocations are sorted, searched and opened", () =>
  withPage([EXAMPLE], async (page) => {
    const { allocations } = breakdown(EXAMPLE);
    const first = page.locator("#allocations tbody tr").first();
    assert.match(await page.textContent("#allocations h2"), new RegExp(`^${allocations.length} live`));
    await page.getByRole("button", { name: "address" }).click();
    const lowest = allocations.map(({ address }) => address).sort()[0];
    assert.ok((await first.textContent()).includes(lowest));
    await page.locator("#offenders tbody tr").first().click();
    assert.match(await first.textContent(), /forward model.py:29/);
    await first.press("Enter");
    assert.match(await page.textContent("#detail"), /Allocatedevent [\d,]+.*Whole stack.*_call_impl module.py/);
  }, "#view=allocations"));

test("segments add up to the reserved bytes", () =>
  withPage([EXAMPLE], async (page) => {
    const pools = await page.locator(".pool").evaluateAll((sections) => sections.map((section) => Number(section.dataset.bytes)));
    assert.equal(pools.reduce((sum, bytes) => sum + bytes), breakdown(EXAMPLE, "--at", "900", "--metric", "reserved").bytes);
    await page.locator(".pool canvas").first().click({ position: { x: 1, y: 5 } });
    assert.match(await page.textContent("#detail"), /Address0x7f0000000000/);
  }, "#view=segments&at=900"));

test("a moved call site changes the bars, and its flags give the same on the command line", () =>
  withPage([EXAMPLE], async (page) => {
    await page.getByLabel("Category of forward model.py:29").selectOption("temporary");
    await page.locator(".site span[title='forward model.py:51']").dragTo(page.locator("[data-category=input]"));
    const flags = [...(await page.textContent("#flags")).matchAll(/--category '([^']*)'/g)].flatMap((flag) => ["--category", flag[1]]);
    const cards = await page.locator(".card").evaluateAll((all) => all.map(({ dataset }) => [dataset.category, Number(dataset.bytes)]));
    assert.equal(flags.length, 4);
    assert.deepEqual(Object.fromEntries(cards), breakdown(EXAMPLE, ...flags).categories);
  }, "#view=categories", { viewport: { width: 1280, height: 1400 } }));

test("modules, the summary and the settings say what the JSON does", async () => {
  await withPage([TRACE], async (page) => {
    const names = await page.locator("#view td.name").allTextContents();
    assert.deepEqual(names.toSorted(), breakdown(TRACE, "--by", "module").modules.map(({ name }) => name).toSorted());
    assert.match(await page.textContent("#view thead"), /instances.*wall/);
    await show(page, "Segments");
    assert.match(await page.textContent("#view"), /does not show its segments/);
  }, "#view=modules");
  await withPage([EXAMPLE], async (page) => {
    assert.ok((await page.textContent("#view")).includes(breakdown(EXAMPLE).bytes.toLocaleString("en-US")));
    assert.match(await page.textContent("#alerts"), /Out of memory.*not fragmentation/);
    await show(page, "Settings");
    assert.match(await page.textContent("#view"), /expandable_segmentsFalse/);
  }, "#view=summary");
});

/** Writes a JSON snapshot with one allocation of 512 bytes for each list of frames on each device. */
function snapshot(name, ...devices) {
  const trace = (stacks) => stacks.map((frames, index) => ({ action: "alloc", addr: "ADDRESS" + index, size: 512, time_us: index, frames }));
  const text = JSON.stringify({ segments: [], device_traces: devices.map(trace) });
  writeFileSync(join(folder, name), text.replace(/"ADDRESS(\d+)"/g, (_, index) => String(0xff00000000000001n + 512n * BigInt(index))));
  return join(folder, name);
}

test("files and devices have menus, and wide addresses stay exact", async () => {
  const frames = [{ name: "f", filename: "a.py", line: 1 }];
  await withPage([snapshot("two.json", [frames, frames], [frames, frames, frames]), EXAMPLE], async (page) => {
    assert.equal(await total(page), breakdown(EXAMPLE).bytes);
    await choose(page, "File", "two.json");
    await page.waitForSelector("#total[data-bytes='1024']");
    await choose(page, "Device", { label: "1" });
    await page.waitForSelector("#total[data-bytes='1536']");
    assert.match(await page.textContent("#allocations"), /0xff00000000000401/);
  }, "#view=allocations");
});

test("names and source lines stay text, and repeated frames are shortened", async () => {
  const names = ["</script>", "<!--<script>", "<img src=x onerror=alert(1)>"];
  const frames = [...Array(9).fill("recurse"), ...names].map((name) => ({ name, filename: "/p/a.py", line: 2 }));
  mkdirSync(join(folder, "source"));
  writeFileSync(join(folder, "source/a.py"), "import torch\nx = '<b>bold</b>'\n");
  await withPage([snapshot("<img src=x>\".json", [frames, frames]), "--source-root", join(folder, "source")], async (page) => {
    for (const view of VIEWS) await show(page, view);
    await show(page, "Allocations");
    await page.locator("#allocations tbody tr").first().click();
    const detail = await page.textContent("#detail");
    for (const text of [...names, "x = '<b>bold</b>'", "9 times in all"]) assert.ok(detail.includes(text), text);
    assert.equal(await page.locator("img, #detail b").count(), 0);
  });
});

test("the theme follows the system, and no view is wider than a laptop", () =>
  withPage([EXAMPLE], async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(18, 22, 28)");
    await page.emulateMedia({ colorScheme: "light" });
    assert.equal(await background(), "rgb(255, 255, 255)");
    for (const view of VIEWS) {
      await show(page, view);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
    }
  }, "", { colorScheme: "dark", viewport: { width: 1024, height: 700 } }));

test("the SVG zooms when opened", async () => {
  const [file, problems] = [join(folder, "peak.svg"), []];
  tool(EXAMPLE, "-o", file);
  const page = await open(browser, file, problems);
  const box = page.locator("g:has(> title:text('model.py:72')) > rect");
  const before = (await box.boundingBox()).width;
  await box.dispatchEvent("click");
  assert.ok((await box.boundingBox()).width > 2 * before);
  assert.deepEqual(problems, []);
});
