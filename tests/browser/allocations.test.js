// Drives the Allocations view, and what the page says of frees.

import assert from "node:assert/strict";
import { test } from "node:test";
import { breakdown } from "./browser.js";
import { press, show } from "./gestures.js";
import { EXAMPLE, folder, withPage } from "./session.js";
import { MIB, writeSitesSnapshot } from "./simulated-sites.js";

const SITES = writeSitesSnapshot(folder);

function withAllocations(args, body) {
  const viewport = { width: 1366, height: 650 };
  return withPage({ args, viewport, fragment: "#view=allocations" }, body);
}

function offender(page, name) {
  return page.locator("#offenders").getByText(name, { exact: true });
}

function blockOf(page, size) {
  return page.locator("#allocations tbody tr", { hasText: size });
}

function title(page) {
  return page.textContent("#allocations h2");
}

test("allocations are sorted, searched and opened", async () => {
  const { allocations } = await breakdown(EXAMPLE);
  await withAllocations([EXAMPLE], async (page) => {
    const first = page.locator("#allocations tbody tr").first();
    assert.ok((await title(page)).startsWith(`${allocations.length} live`));

    await press(page, "address");
    const [lowest] = allocations.map(({ address }) => address).sort();
    assert.ok((await first.textContent()).includes(lowest));

    await page.locator("#offenders tbody tr").first().click();
    assert.match(await first.textContent(), /forward train.py:24/);

    await first.press("Enter");
    assert.match(
      await page.textContent("#detail"),
      /Allocatedevent [\d,]+.*Whole stack.*_call_impl module.py/,
    );
  });
});

test("an offender finds its allocations even if its site is hidden", async () => {
  const args = [EXAMPLE, "--hide", "train.py:24"];
  await withAllocations(args, async (page) => {
    await page.locator("#offenders tbody tr").first().click();
    assert.match(await page.textContent("#allocations h2"), /^3 live/);
  });
});

test("an offender leads to its own blocks, not those of a longer line number or a callee", async () => {
  await withAllocations([SITES], async (page) => {
    await offender(page, "forward model.py:39").click();
    const sizes = page.locator("#allocations tbody td:first-child");
    assert.deepEqual(await sizes.allTextContents(), ["40.0 MiB", "10.0 MiB"]);
    assert.equal(
      await title(page),
      "2 live allocations that match · 50.0 MiB, 54.3% of 92.0 MiB allocated",
    );
    assert.match(await page.textContent("#filter"), /of forward model.py:39/);

    await press(page, "Clear filter");
    assert.equal(await title(page), "7 live allocations · 92.0 MiB");
    assert.equal(await page.locator("#filter").count(), 0);

    await offender(page, "forward model.py:399").click();
    await page.keyboard.press("Escape");
    assert.match(await title(page), /^7 live/);
  });
});

test("every offender lists as many blocks and bytes as its row says", async () => {
  await withAllocations([EXAMPLE], async (page) => {
    const rows = await page.locator("#offenders tbody tr").all();
    assert.ok(rows.length > 3);
    for (const row of rows) {
      const [size, share, blocks] = await row.locator("td").allTextContents();
      await row.click();
      const shown = await title(page);
      assert.ok(shown.startsWith(`${blocks} live`), shown);
      assert.ok(shown.includes(`· ${size}, ${share} of`), shown);
    }
  });
});

test("a search shows its total, narrows an offender, and gives way to the next", async () => {
  await withAllocations([SITES], async (page) => {
    const bytes = async () =>
      Number(await page.getAttribute("#allocations h2", "data-bytes"));
    await offender(page, "forward model.py:39").click();
    await page.getByRole("searchbox").click();
    await page.keyboard.type("Activation");
    assert.equal(await bytes(), 40 * MIB);

    await offender(page, "forward model.py:39").click();
    await page.getByRole("searchbox").click();
    await page.keyboard.type("activation");
    assert.match(await title(page), /^4 live .* 72.0 MiB, 78.3% of/);

    await offender(page, "[no frames]").click();
    assert.equal(await bytes(), 4 * MIB);
  });
});

test("a block's panel has the line and the stack that freed it, or says that the file has none", async () => {
  await withAllocations([SITES], async (page) => {
    await blockOf(page, "40.0 MiB").click();
    assert.match(
      await page.textContent("#detail"),
      /Freed byclean_up train.py:77/,
    );
    assert.match(
      await page.innerText("#free"),
      /clean_up train.py:77\s+main train.py:9/,
    );
    await page.getByText("Every frame of the free").click();
    assert.equal(await page.locator("#free details li:visible").count(), 2);

    await blockOf(page, "10.0 MiB").click();
    assert.match(
      await page.textContent("#detail"),
      /Freed byThe file has no stack for this free\./,
    );
    assert.equal(await page.locator("#free").count(), 0);
  });
});

async function wordsOfFrees(page) {
  await show(page, "Segments");
  const frees = page.locator("#events tbody tr", { hasText: /free_/ });
  return new Set(await frees.locator("td:last-child").allTextContents());
}

test("Segments puts the freeing line beside a free", async () => {
  await withAllocations([SITES], async (page) => {
    assert.deepEqual(
      await wordsOfFrees(page),
      new Set(["freed by clean_up train.py:77", "no stack for this free"]),
    );
  });
});

test("a free that only repeats its allocation's stack names no line", async () => {
  const repeated = writeSitesSnapshot(folder, { frees: "repeated" });
  await withAllocations([repeated], async (page) => {
    await blockOf(page, "40.0 MiB").click();
    assert.match(await page.textContent("#detail"), /Freed byThe file.*"all"/);
    assert.deepEqual(
      await wordsOfFrees(page),
      new Set(["no stack for this free"]),
    );
  });
});

test("a long offender and a long free keep their line numbers in sight", async () => {
  const args = [SITES, "--full-paths"];
  const isCut = (cells) =>
    cells.some(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth);
  await withAllocations(args, async (page) => {
    assert.equal(await page.$$eval("#offenders td.name", isCut), false);
    await show(page, "Segments");
    assert.equal(await page.$$eval("#events td.name", isCut), false);
  });
});
