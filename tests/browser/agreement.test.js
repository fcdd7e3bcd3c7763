// Holds the page against the command line. Each page is opened once, and its
// own controls then change the metric, the grouping and the moment.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  formatCount,
  formatDuration,
  formatSize,
} from "../../src/render/page/script/format.js";
import { ROOT, breakdown, tool, total } from "./browser.js";
import { EXAMPLE, TRACE, folder, withPage } from "./session.js";
import { PENDING_EVENT, writeSimulatedSnapshot } from "./simulated.js";

const REAL_FOLDER = process.env.STORMLOG_PEAK_SNAPSHOTS;
const SIMULATED = writeSimulatedSnapshot(folder);
const GROUPINGS = ["stack", "site", "category", "module", "tensor"];
const TOP_OFFENDERS = 10;
/** Painting takes much of the time, and these tests read only text. */
const SMALL_WINDOW = { width: 400, height: 200 };

/** `pending` is an event after which a free is pending, if the file has one. */
const FIXTURES = [
  {
    name: "the simulated snapshot",
    input: SIMULATED,
    pending: PENDING_EVENT,
    focus: "model.py|graph.py",
    hide: "model.py:24|train.py|empty|capture",
  },
  {
    name: "the example",
    input: EXAMPLE,
    pending: 691,
    focus: "linear|adam",
    hide: "train.py:42|main",
  },
  {
    name: "a recording with names",
    input: join(ROOT, "fixtures/saved/names-version-1.pickle.gz"),
    focus: "Attention|adam",
    hide: "Block|main",
  },
  {
    name: "a profiler trace",
    input: TRACE,
    focus: "Linear|Backward",
    hide: "Linear|aten::empty",
  },
  {
    name: "a saved state",
    input: join(ROOT, "fixtures/saved/version-2.pickle"),
    focus: "shown:forward",
    hide: "main",
  },
];

/** These are slower to read, so the groupings take the moments in turn. */
const REAL_FILES = [
  { name: "training-step.pickle", pending: 3738 },
  {
    name: "oom-three-devices.pickle",
    pending: 590,
    filter: ["--focus", "forward", "--hide", "model"],
  },
  { name: "npu-expandable.pkl", pending: 591 },
  { name: "private-pools-no-trace.pickle" },
  { name: "edited-inconsistent.pickle" },
];

/**
 * Runs in the page. It works the controls through their events, which is far
 * quicker than moving a pointer to each.
 */
function setControls({ metric, by, at }) {
  const control = (key) => document.querySelector(`[data-key="${key}"]`);
  const set = (key, property, value) => {
    const element = control(key);
    if (element && element[property] !== value) {
      element[property] = value;
      element.dispatchEvent(new Event("input"));
      element.dispatchEvent(new Event("change"));
    }
  };
  set("Metric", "value", metric);
  const button = { start: "Start", peak: "Peak", end: "End" }[at];
  if (button) {
    control(button)?.click();
  } else {
    set("event", "value", at);
  }
  if (by) {
    set("Group by", "value", by === "site" ? "stack" : by);
    set("Invert", "checked", by === "site");
  }
}

/** Runs in the page. It gives the own bytes of each path of the opened tree. */
function readTree() {
  const own = {};
  const names = [];
  for (const row of document.querySelectorAll("[role=treeitem]")) {
    names.length = Number(row.ariaLevel) - 1;
    // A closing row has no title, since its bytes belong to its parent's path.
    if (row.title) {
      names.push(row.title);
    }
    if (row.ariaExpanded === null) {
      const path = names.join(" › ");
      own[path] = (own[path] ?? 0) + Number(row.dataset.bytes);
    }
  }
  return own;
}

/** Gives the same from the JSON's tree. */
function ownBytes(node, names = [], own = {}) {
  if (node.self_bytes > 0) {
    const path = names.join(" › ");
    own[path] = (own[path] ?? 0) + node.self_bytes;
  }
  for (const child of node.children) {
    ownBytes(child, [...names, child.name], own);
  }
  return own;
}

function readTable(page, selector) {
  return page
    .locator(`${selector} tbody tr`)
    .evaluateAll((rows) =>
      rows.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );
}

/** Lists the page's metrics, and the moments at which to compare it. */
async function choicesOf(page, pending) {
  const metrics = await page
    .locator("select[aria-label=Metric] option")
    .evaluateAll((options) => options.map(({ value }) => value));
  const hasHistory = await page.locator("#event").isVisible();
  const moments = hasHistory ? ["start", "peak", "end"] : ["peak"];
  if (pending !== undefined) {
    moments.push(String(pending));
  }
  return { metrics, moments };
}

function flagsOf({ metric, by = "stack", at }) {
  return ["--metric", metric, "--by", by, "--at", at];
}

/** Names the device, which the command line might choose anew for a metric. */
async function pinnedToDevice(args) {
  const { device } = await breakdown(...args);
  return [...args, "--device", String(device)];
}

async function assertTreeAgrees(page, args, question) {
  const allArgs = [...args, ...flagsOf(question)];
  const [expected] = await Promise.all([
    breakdown(...allArgs),
    page.evaluate(setControls, question),
  ]);
  const shown = {
    total: await total(page),
    own: await page.evaluate(readTree),
  };
  const wanted = { total: expected.bytes, own: ownBytes(expected.tree) };
  // The arguments are on both sides so that a failure's diff shows them.
  const context = { args: allArgs.join(" ") };
  assert.deepEqual({ ...context, ...shown }, { ...context, ...wanted });
}

/** `momentsFor` picks from the moments, given a grouping's position. */
async function assertTreesAgree(args, pending, momentsFor) {
  const pinned = await pinnedToDevice(args);
  await withPage({ args: pinned, viewport: SMALL_WINDOW }, async (page) => {
    await page.getByLabel("Expand all").check();
    const { metrics, moments } = await choicesOf(page, pending);
    for (const metric of metrics) {
      for (const [position, by] of GROUPINGS.entries()) {
        for (const at of momentsFor(moments, position)) {
          await assertTreeAgrees(page, pinned, { metric, by, at });
        }
      }
    }
  });
}

function moduleCells(module) {
  const cells = [formatSize(module.own_bytes), formatSize(module.total_bytes)];
  if (module.instances) {
    cells.push(
      formatCount(module.instances),
      formatSize(module.min_bytes),
      formatSize(module.mean_bytes),
      formatSize(module.max_bytes),
    );
  }
  if (typeof module.wall_us === "number") {
    cells.push(formatDuration(module.wall_us));
  }
  const places = (module.places ?? []).map(({ path, count }) =>
    count === 1 ? path : `${count} × ${path}`,
  );
  const name = [module.name, places.join(", ")].filter(Boolean).join(" · ");
  return [...cells, name];
}

async function assertModulesAgree(page, args, question) {
  const allArgs = [...args, ...flagsOf({ ...question, by: "module" })];
  const modules = (await breakdown(...allArgs)).modules ?? [];
  await page.getByRole("tab", { name: "Modules" }).dispatchEvent("click");
  const rows = await readTable(page, "#view");
  const shown = rows.map((cells) => cells.filter((cell) => cell !== ""));
  assert.deepEqual(shown, modules.map(moduleCells), allArgs.join(" "));
}

function unescapeMarkdown(text) {
  return text
    .replace(/\\(.)/g, "$1")
    .replaceAll("&#8288;", "")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}

/** Reads the table's ranked rows, without those for the rest and the cache. */
function markdownOffenders(markdown) {
  const section = markdown.split("**Top offenders**\n\n")[1] ?? "";
  const lines = section.split("\n\n")[0].trim().split("\n").slice(2);
  const rows = lines.map((line) =>
    line.slice("| ".length, -" |".length).split(" | ").map(unescapeMarkdown),
  );
  return rows
    .filter((cells) => cells.at(-1) !== "[cached]")
    .slice(0, TOP_OFFENDERS);
}

async function assertOffendersAgree(page, args, question) {
  const allArgs = [...args, ...flagsOf(question)];
  const markdown = await tool(...allArgs, "--format", "markdown");
  await page.getByRole("tab", { name: "Allocations" }).dispatchEvent("click");
  const shown = await readTable(page, "#offenders");
  assert.deepEqual(shown, markdownOffenders(markdown), allArgs.join(" "));
}

/** `momentsFor` picks from the moments, given a metric's position. */
async function assertTablesAgree(args, pending, momentsFor) {
  const pinned = await pinnedToDevice(args);
  await withPage({ args: pinned, viewport: SMALL_WINDOW }, async (page) => {
    const { metrics, moments } = await choicesOf(page, pending);
    for (const [position, metric] of metrics.entries()) {
      for (const at of momentsFor(moments, position)) {
        await page.evaluate(setControls, { metric, at });
        await assertModulesAgree(page, pinned, { metric, at });
        await assertOffendersAgree(page, pinned, { metric, at });
      }
    }
  });
}

function everyMoment(moments) {
  return moments;
}

function oneMomentInTurn(moments, position) {
  return [moments[position % moments.length]];
}

for (const { name, input, pending, focus, hide } of FIXTURES) {
  const both = ["--focus", focus, "--hide", hide];
  const filters = {
    "no filter": [],
    "--focus": ["--focus", focus],
    "--hide": ["--hide", hide],
    "both filters": both,
  };
  for (const [filterName, filter] of Object.entries(filters)) {
    test(`the tree is the JSON's: ${name}, ${filterName}`, async () => {
      await assertTreesAgree([input, ...filter], pending, everyMoment);
    });
  }
  test(`modules and offenders are the command line's: ${name}`, async () => {
    await assertTablesAgree([input], pending, everyMoment);
    await assertTablesAgree([input, ...both], pending, oneMomentInTurn);
  });
}

for (const { name, pending, filter = [] } of REAL_FILES) {
  test(`the page agrees on ${name}`, { skip: !REAL_FOLDER }, async () => {
    const args = [join(REAL_FOLDER, name), ...filter];
    await assertTreesAgree(args, pending, oneMomentInTurn);
    await assertTablesAgree(args, pending, oneMomentInTurn);
  });
}

test(
  "a real pending free has its own row under the reserved metric",
  { skip: !REAL_FOLDER },
  async () => {
    const args = [join(REAL_FOLDER, "training-step.pickle")];
    await withPage({ args }, async (page) => {
      await page.getByLabel("Expand all").check();
      for (const by of GROUPINGS) {
        await assertTreeAgrees(page, args, {
          metric: "reserved",
          by,
          at: "3738",
        });
      }
      assert.match(await page.textContent("#view"), /\[pending free\]/);
    });
  },
);

test("the simulated snapshot has the rows that it is meant to try", async () => {
  const question = { metric: "reserved", by: "tensor", at: `${PENDING_EVENT}` };
  const { tree } = await breakdown(SIMULATED, ...flagsOf(question));
  const paths = Object.keys(ownBytes(tree)).join("\n");
  for (const row of [
    "[pending free]",
    "[before recording]",
    "free in private pools",
    "releasable",
    "trapped",
    "cache.hidden",
  ]) {
    assert.ok(paths.includes(row), row);
  }
});

test("the page opens on the grouping that was asked for", async () => {
  for (const by of GROUPINGS) {
    const args = [SIMULATED, "--by", by];
    const { tree } = await breakdown(...args);
    await withPage({ args }, async (page) => {
      await page.getByLabel("Expand all").check();
      assert.deepEqual(await page.evaluate(readTree), ownBytes(tree), by);
    });
  }
});

test("a moved site changes the tree as its flags do on the command line", async () => {
  const args = [EXAMPLE, "--by", "category"];
  await withPage({ args, fragment: "#view=categories" }, async (page) => {
    await page
      .getByLabel("Category of forward train.py:24")
      .selectOption("temporary");
    const [, rule] = (await page.textContent("#flags")).split("'");
    await page.getByRole("tab", { name: "Tree" }).click();
    await page.getByLabel("Expand all").check();
    const { tree } = await breakdown(...args, "--category", rule);
    assert.deepEqual(await page.evaluate(readTree), ownBytes(tree));
  });
});
