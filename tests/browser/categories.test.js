// Drives the Categories and Modules views.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { BINARY, ROOT, breakdown, total } from "./browser.js";
import { choose, press, show } from "./gestures.js";
import { EXAMPLE, TRACE, folder, withPage } from "./session.js";
import { MIB, PROJECT, writeSitesSnapshot } from "./simulated-sites.js";
import { writeLateSnapshot, writeSimulatedSnapshot } from "./simulated.js";

const SITES = writeSitesSnapshot(folder);
const LINE_39 = "forward model.py:39";

function withView(view, args, body) {
  const viewport = { width: 1366, height: 650 };
  return withPage({ args, viewport, fragment: `#view=${view}` }, body);
}

function card(page, category) {
  return page.locator(`.card[data-category="${category}"]`);
}

/** Reads the bytes of each card that has any, as the JSON lists them. */
async function cards(page) {
  const all = await page.$$eval(".card", (elements) =>
    elements.map(({ dataset }) => [dataset.category, Number(dataset.bytes)]),
  );
  return Object.fromEntries(all.filter(([, bytes]) => bytes > 0));
}

function move(page, site, from, to) {
  return card(page, from)
    .getByLabel(`Category of ${site}`, { exact: true })
    .first()
    .selectOption(to);
}

/** Pastes the page's flags into a shell, and gives the JSON's breakdown. */
async function pasteFlags(page, input, variables = {}) {
  const flags = await page.innerText("#flags");
  const command = `"$0" "$1" --format json ${flags}`;
  const env = { ...process.env, ...variables };
  const json = execFileSync("sh", ["-c", command, BINARY, input], {
    env,
    maxBuffer: Infinity,
  });
  return JSON.parse(json).breakdown;
}

async function assertFlagsReproduce(page, input, variables) {
  const pasted = await pasteFlags(page, input, variables);
  const held = Object.entries(pasted.categories).filter(([, size]) => size > 0);
  assert.deepEqual(Object.fromEntries(held), await cards(page));
  return pasted;
}

/** Gives all that the page's file holds, its compressed data too. */
function contentOf(page) {
  const html = readFileSync(new URL(page.url().split("#")[0]), "utf8");
  const parts = html.matchAll(/data-opens=[^>]*>([^<]*)</g);
  const data = Array.from(parts, ([, packed]) =>
    gunzipSync(Buffer.from(packed, "base64")),
  );
  assert.ok(data.length > 0);
  return html + data.join("");
}

test("inferred bytes are shown with their reason, as on the command line", async () => {
  const args = [writeLateSnapshot(folder)];
  const [{ bytes, reason }] = (await breakdown(...args)).inferred;
  await withPage({ args }, async (page) => {
    for (const view of ["Categories", "Summary"]) {
      await show(page, view);
      const remark = page.locator(`[data-inferred="${bytes}"]`);
      assert.equal(
        await remark.textContent(),
        `32.0 MiB is inferred, since ${reason}.`,
      );
    }
  });
});

test("a dragged row moves only its own bytes, and can be moved back", async () => {
  await withView("categories", [SITES], async (page) => {
    const before = await cards(page);
    await card(page, "unknown").scrollIntoViewIfNeeded();
    const row = await card(page, "temporary").locator(".site").boundingBox();
    const target = await card(page, "input").boundingBox();
    await page.mouse.move(row.x + 100, row.y + 8);
    await page.mouse.down();
    await page.mouse.move(target.x + 200, target.y + 20, { steps: 4 });
    await page.mouse.up();
    await page.waitForSelector("#flags");
    assert.deepEqual(await cards(page), {
      activation: before.activation,
      input: before.input + 10 * MIB,
      unknown: before.unknown,
    });
    assert.match(await card(page, "input").textContent(), /from temporary/);
    await assertFlagsReproduce(page, SITES);

    await move(page, LINE_39, "input", "temporary");
    assert.deepEqual(await cards(page), before);
    assert.equal(await page.locator("#flags").count(), 0);
  });
});

test("arrow keys take a row through a category without taking its site's row there", async () => {
  await withView("categories", [SITES], async (page) => {
    const before = await cards(page);
    await card(page, "activation").locator("select").first().focus();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("ArrowDown");
    assert.deepEqual(await cards(page), {
      ...before,
      activation: before.activation - 40 * MIB,
      input: before.input + 40 * MIB,
    });
    await press(page, "Undo all");
    assert.deepEqual(await cards(page), before);
  });
});

test("two rows of one site swap, and a name with quotes survives the shell", async () => {
  await withView("categories", [SITES], async (page) => {
    await move(page, LINE_39, "temporary", "activation");
    await move(page, LINE_39, "activation", "temporary");
    await move(page, "it's (odd) $x data.py:3", "input", "kv_cache");
    assert.deepEqual(await cards(page), {
      activation: 42 * MIB,
      temporary: 40 * MIB,
      kv_cache: 6 * MIB,
      unknown: 4 * MIB,
    });
    await assertFlagsReproduce(page, SITES);
  });
});

const OPTIONS = [
  ["--category", "first=train\\.py:24", "--category", "second one=forward"],
  ["--hide", "train\\.py:(24|42)", "--focus", "shown:forward", "--by", "site"],
  ["--frames", "python", "--full-paths", "--metric", "reserved", "--at", "900"],
  ["--category", "mine=from:activation:site:train", "--by", "category"],
];

for (const options of OPTIONS) {
  test(`the flags reproduce a page made with ${options.join(" ")}`, async () => {
    const unmoved = await breakdown(EXAMPLE, ...options);
    await withView("categories", [EXAMPLE, ...options], async (page) => {
      for (const [category, bytes] of Object.entries(await cards(page))) {
        if (category !== "cached") {
          const row = card(page, category).locator(".site").first();
          const moved = Number(await row.getAttribute("data-bytes"));
          await row.locator("select").selectOption("kv_cache");
          assert.equal((await cards(page))[category] ?? 0, bytes - moved);
        }
      }
      const pasted = await assertFlagsReproduce(page, EXAMPLE);
      assert.notDeepEqual(pasted.categories, unmoved.categories);
      if (!options.includes("category")) {
        assert.deepEqual(pasted.tree, unmoved.tree);
      }
    });
  });
}

test("the flags follow the metric and the moment", async () => {
  await withView("categories", [EXAMPLE], async (page) => {
    await page.locator(".site select").first().selectOption("kv_cache");
    await choose(page, "Metric", "reserved");
    await assertFlagsReproduce(page, EXAMPLE);
    await page.locator("#timeline").click({ position: { x: 500, y: 60 } });
    assert.match(await page.innerText("#flags"), /--at \d+/);
    await assertFlagsReproduce(page, EXAMPLE);
  });
});

test("the flags name no home directory, and still reproduce the page", async () => {
  const source = join(folder, "of-ana");
  mkdirSync(source);
  const model = `class Block:\n def forward(self):\n${"  x = 1\n".repeat(400)}`;
  writeFileSync(join(source, "model.py"), model);
  const rule = `rope=${PROJECT}/rope`;
  const args = [SITES, "--source-root", source, "--category", rule];
  await withView("categories", args, async (page) => {
    await move(page, `Block.${LINE_39}`, "temporary", "input");
    assert.equal((await cards(page)).rope, 8 * MIB);
    await assertFlagsReproduce(page, SITES, { SOURCE_ROOT: source });
    assert.doesNotMatch(contentOf(page), /home\/ana/);
    // Only a temporary folder below the home directory is given from there.
    if (!(await page.innerText("#flags")).includes('"$HOME"')) {
      assert.match(await page.textContent(".moves"), /First set SOURCE_ROOT/);
      assert.doesNotMatch(contentOf(page), /of-ana/);
    }
  });
});

test("the flags keep the tensor index", async () => {
  const input = writeSimulatedSnapshot(folder);
  const index = join(folder, "index.json");
  renameSync(join(dirname(input), "cuda_tensor_attribution.json"), index);
  await withView("categories", [input, "--tensors", index], async (page) => {
    await move(page, "[before recording]", "parameter", "input");
    await assertFlagsReproduce(page, input, { TENSORS: index });
  });
});

test("under every metric the cards add up to the total", async () => {
  for (const input of [EXAMPLE, TRACE]) {
    await withView("categories", [input], async (page) => {
      const menu = page.getByLabel("Metric", { exact: true });
      const metrics = await menu.locator("option").all();
      assert.ok(metrics.length > 0);
      for (const option of metrics) {
        await menu.selectOption(await option.getAttribute("value"));
        const sizes = Object.values(await cards(page));
        const sum = sizes.reduce((all, bytes) => all + bytes, 0);
        assert.equal(sum, await total(page));
      }
    });
  }
});

test("Modules tells memory with no stack from memory made outside any module", async () => {
  const args = [SITES, "--metric", "reserved", "--at", "6"];
  await withView("modules", args, async (page) => {
    const [inside, ...rest] = await page
      .locator("#module-account li")
      .allTextContents();
    assert.match(inside, /^82.0 MiB belongs to the modules below/);
    assert.deepEqual(rest, [
      "6.00 MiB was made outside any module.",
      "4.00 MiB has no stack, so its module is unknown.",
      "108 MiB is cached: no block holds it.",
    ]);
  });
});

test("Modules does not place operators that have no Python frames", async () => {
  const input = join(ROOT, "fixtures/profiler/no-stack.json.gz");
  await withView("modules", [input], async (page) => {
    const account = await page.textContent("#module-account");
    assert.match(account, /has no Python frames .* unknown/);
    assert.doesNotMatch(account, /outside/);
  });
});
