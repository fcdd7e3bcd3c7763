// Uses the Tree and Flamegraph views with the mouse and the keyboard.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, breakdown, tool } from "./browser.js";
import { choose, pixels, press, show, widthOf } from "./gestures.js";
import { EXAMPLE, withPage } from "./session.js";
import {
  LAPTOP,
  clickOn,
  isInSight,
  middleOf,
  namesOfRows,
  rowNamed,
  search,
} from "./tree-gestures.js";

const NARROW = { width: 700, height: 650 };

function withExample(options, body) {
  return withPage({ args: [EXAMPLE], viewport: LAPTOP, ...options }, body);
}

function layoutOf(page) {
  return page.getByRole("treeitem").evaluateAll((rows) => ({
    scrollY,
    boxes: rows.map((row) => row.getBoundingClientRect().toJSON()),
  }));
}

/** Adds up the JSON's nodes whose path ends in these names. */
function bytesEndingIn(node, names, path = []) {
  if (path.slice(-names.length).join() === names.join()) {
    return node.bytes;
  }
  return node.children.reduce(
    (sum, child) => sum + bytesEndingIn(child, names, [...path, child.name]),
    0,
  );
}

async function matchedBytes(page) {
  return Number(await page.getAttribute("#matches", "data-bytes"));
}

for (const viewport of [LAPTOP, { width: 920, height: 650 }, NARROW]) {
  test(`choosing a row moves no row, and its panel is in sight, at width ${viewport.width}`, async () => {
    await withExample({ viewport }, async (page) => {
      await choose(page, "Stack by", "site");
      await page.getByLabel("Expand all").check();
      const rows = page.locator("[role=treeitem].choice");
      for (const row of [rows.first(), rows.nth(12), rows.last()]) {
        const { x, y } = await middleOf(row.locator(".name > span").nth(1));
        const before = await layoutOf(page);
        await page.mouse.click(x, y);
        assert.equal(await row.getAttribute("aria-selected"), "true");
        assert.deepEqual(await layoutOf(page), before);
        assert.ok(await isInSight(row));
        assert.ok(await isInSight(page.locator("#detail h2").first()));

        await clickOn(page.getByRole("button", { name: "Close" }));
        assert.equal(await page.locator("#detail").count(), 0);
        assert.deepEqual(await layoutOf(page), before);
      }
    });
  });

  test(`a double click zooms to the row under the pointer, at width ${viewport.width}`, async () => {
    await withExample({ viewport }, async (page) => {
      const rows = page.locator("[role=treeitem][title]:not([title=''])");
      const all = await rows.all();
      assert.ok(all.length > 5);
      for (const row of all) {
        const name = await row.getAttribute("title");
        const { x, y } = await middleOf(row.locator(".name > span").nth(1));
        await page.mouse.dblclick(x, y);
        assert.equal(await rows.first().getAttribute("title"), name);
        assert.equal(await page.locator("[aria-level='1']").count(), 1);
        assert.ok(
          await isInSight(page.locator("#callers button").first()),
          name,
        );
        await page.keyboard.press("Escape");
      }
    });
  });
}

test("a double click on a closing row lists its rows, and zooms nowhere", async () => {
  await withExample({}, async (page) => {
    const rows = page.getByRole("treeitem");
    const before = await rows.count();
    const { x, y } = await middleOf(rowNamed(page, /\d more$/));
    await page.mouse.dblclick(x, y);
    assert.ok((await rows.count()) > before);
    assert.equal(await page.locator("#callers").count(), 0);
  });
});

test("after a zoom, a click on a caller zooms out to it", async () => {
  await withExample({}, async (page) => {
    const { x, y } = await middleOf(rowNamed(page, "forward train.py:24"));
    await page.mouse.dblclick(x, y);
    await clickOn(page.locator("#callers button", { hasText: "train.py:41" }));
    assert.match((await namesOfRows(page))[0], /^forward train.py:41/);
    await clickOn(page.locator("#callers button").first());
    assert.equal(await page.locator("#callers").count(), 0);
  });
});

test("a row's panel has each whole stack of its memory", async () => {
  await withExample({}, async (page) => {
    await clickOn(rowNamed(page, "forward train.py:42"));
    const whole = page.locator("#detail .stack").last();
    const largest = await whole.textContent();
    assert.match(largest, /_call_impl module.py[^]*forward train.py:42/);
    await choose(page, "Stack", { index: 1 });
    assert.notEqual(await whole.textContent(), largest);
  });
});

test("an inverted row is named after its innermost line", async () => {
  await withExample({}, async (page) => {
    await clickOn(page.getByLabel("Invert"));
    const row = rowNamed(page, /forward train.py:24.* ‹ /);
    await clickOn(row);
    assert.equal(await row.getAttribute("aria-selected"), "true");
    const title = page.locator("#detail h2").first();
    assert.equal(await title.textContent(), "forward train.py:24");
    assert.match(await page.textContent("#chosen"), /forward train.py:24/);
    assert.match(
      await page.textContent("#detail .stack"),
      /train.py:24.*train.py:41/,
    );
  });
});

test("a search finds every row by the text that it shows, in every grouping", async () => {
  await withExample({ fragment: "#metric=reserved" }, async (page) => {
    for (const inverted of [false, true]) {
      await page.getByLabel("Invert").setChecked(inverted);
      for (const by of ["stack", "category", "module", "tensor"]) {
        await choose(page, "Group by", by);
        await search(page, "");
        const names = await namesOfRows(page);
        assert.ok(names.length > 0);
        for (const name of new Set(names)) {
          await page.getByLabel("Search").fill(name);
          const marks = await page.locator("mark").allTextContents();
          assert.ok(
            marks.includes(name.split(/ [›‹] /).at(-1)),
            `${by}: ${name}`,
          );
        }
      }
    }
  });
});

test("a search across steps counts what the JSON does, in each view", async () => {
  const { tree } = await breakdown(EXAMPLE);
  const bytes = bytesEndingIn(tree, ["Linear", "aten::linear"]);
  assert.ok(bytes > 0);
  await withExample({}, async (page) => {
    await search(page, "Linear › aten::linear");
    assert.equal(await matchedBytes(page), bytes);
    const hits = page.locator(
      "[role=treeitem]:has(mark:text-is('aten::linear'))",
    );
    const sizes = await hits.evaluateAll((rows) =>
      rows.map((row) => Number(row.dataset.bytes)),
    );
    assert.equal(
      sizes.reduce((a, b) => a + b),
      bytes,
    );
    const [, blocks] = (await page.textContent("#matches")).match(
      /in (\d+) block/,
    );

    await show(page, "Flamegraph");
    assert.ok((await page.locator(".flame .hit").count()) > 0);
    assert.ok((await page.locator(".flame .dim").count()) > 0);
    await show(page, "Allocations");
    assert.equal(
      await page.locator("#allocations tbody tr").count(),
      Number(blocks),
    );
  });
});

test("a search opens a row that the user closed, until it ends", async () => {
  await withExample({}, async (page) => {
    await clickOn(page.locator(".twisty").first());
    const folded = await namesOfRows(page);
    assert.ok(!folded.join().includes("train.py:24"));
    await search(page, "train.py:24");
    assert.equal(
      await page.locator("mark").first().textContent(),
      "train.py:24",
    );
    await search(page, "");
    assert.deepEqual(await namesOfRows(page), folded);
  });
});

test("a row that was chosen in a search still has a row after it", async () => {
  await withExample({}, async (page) => {
    await clickOn(page.locator(".twisty").first());
    await search(page, "aten::softmax");
    await clickOn(page.locator("mark").first());
    await search(page, "");
    const chosen = page.getByRole("treeitem", { selected: true });
    assert.match(await chosen.textContent(), /aten::softmax/);
  });
});

test("the tree opens on the text report's largest line, beside older memory too", async () => {
  const input = join(
    ROOT,
    "fixtures/cuda/captures/late-start/snapshot.pickle.gz",
  );
  const [, line] = (await tool(input)).match(/Largest line +\S+ \S+ +(.*)/);
  await withExample({ args: [input] }, async (page) => {
    assert.ok(
      (await namesOfRows(page)).some((name) => name.includes(line)),
      line,
    );
  });
});

test("a search that finds nothing says so, and promises no more rows", async () => {
  await withExample({}, async (page) => {
    await search(page, "no such step");
    assert.equal(await page.getByRole("treeitem").count(), 0);
    assert.match(await page.textContent("#no-rows"), /^Nothing matches/);
    await search(page, "train.py:24");
    assert.doesNotMatch(await page.textContent("[role=tree]"), /\d more/);
  });
});

test("a double click on a flamegraph box zooms once, and shows its stack", async () => {
  await withExample({ fragment: "#view=flame" }, async (page) => {
    const box = page.locator(".flame button", { hasText: "train.py:24" });
    const { x, y } = await middleOf(box);
    await page.mouse.dblclick(x, y);
    const title = page.locator("#detail h2").first();
    assert.equal(await title.textContent(), "forward train.py:24");
    assert.ok(await isInSight(title));
    assert.match(await page.textContent("#detail"), /Whole stack/);
  });
});

test("the tree is folded, zoomed, searched, copied and shown on the timeline", async () => {
  await withPage({ args: [EXAMPLE] }, async (page) => {
    const rows = page.getByRole("treeitem");
    await choose(page, "Group by", "category");
    await page.getByLabel("Expand all").check();

    const unchosen = await pixels(page);
    await rows.first().press("Enter");
    assert.notEqual(await pixels(page), unchosen);

    const unfolded = await rows.count();
    await rows.first().press("Space");
    assert.ok((await rows.count()) < unfolded);

    await press(page, "Zoom to chosen");
    const topRows = page.locator("[role=treeitem][aria-level='1']");
    assert.equal(await topRows.count(), 1);
    await press(page, "Show all");

    await page.getByLabel("Search").fill("zeros_LIKE");
    assert.equal(
      await page.locator("mark").first().textContent(),
      "zeros_like",
    );

    await page.evaluate(() => {
      navigator.clipboard.writeText = async (text) => {
        globalThis.copied = text;
      };
    });
    await press(page, "Copy as text");
    assert.match(
      await page.evaluate(() => globalThis.copied),
      /1\.05 GiB .* optimizer › [^]* aten::zeros_like\n/,
    );
  });
});

test("a flamegraph box zooms to the full width", async () => {
  await withPage({ args: [EXAMPLE], fragment: "#view=flame" }, async (page) => {
    const graph = page.locator(".flame");
    const box = graph.locator("button", { hasText: "forward train.py:42" });
    assert.ok((await widthOf(box)) < (await widthOf(graph)) / 2);
    await box.click();
    assert.equal(await widthOf(box), await widthOf(graph));
  });
});
