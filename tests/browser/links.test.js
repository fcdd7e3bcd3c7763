// Reloads the page, follows its links, and goes back and forth in its history.

import assert from "node:assert/strict";
import { test } from "node:test";
import { breakdown, total } from "./browser.js";
import { choose, clickMiddle, drag, pixels, press, show } from "./gestures.js";
import { EXAMPLE, LAPTOP, TRACE, withPage } from "./session.js";

function withExample(body, fragment = "") {
  return withPage({ args: [EXAMPLE], viewport: LAPTOP, fragment }, body);
}

/** Reads all that the page shows, apart from what follows the pointer. */
async function picture(page) {
  const choices = await page
    .locator("#app select, #app input")
    .evaluateAll((all) => all.map((one) => `${one.value} ${one.checked}`));
  return {
    choices,
    header: await page.textContent("header"),
    view: await page.textContent("#view"),
    chosen: await page.locator("[aria-selected=true]").allTextContents(),
    plot: await pixels(page),
  };
}

async function assertSurvivesReload(page) {
  const before = await picture(page);
  await page.reload();
  await page.waitForSelector("#total");
  assert.deepEqual(await picture(page), before);
}

/** The page follows the URL a moment after the browser has changed it. */
async function travel(page, steps) {
  await page.evaluate(
    (delta) =>
      new Promise((resolve) => {
        addEventListener("hashchange", () => setTimeout(resolve), {
          once: true,
        });
        history.go(delta);
      }),
    steps,
  );
}

test("a reload keeps the search, grouping, zooms and chosen row", async () => {
  await withExample(async (page) => {
    const { y } = await page.locator("#timeline").boundingBox();
    await drag(page, { fromX: 1000, toX: 1340, y: y + 100 });
    await choose(page, "Stack by", "site");
    await choose(page, "Group by", "category");
    await page.getByRole("treeitem").first().dblclick();
    await clickMiddle(page, page.getByRole("treeitem").nth(1));
    await page.getByLabel("Search").pressSequentially("train.py:2");
    await page.waitForURL(/search=train.py%3A2(&|$)/);
    await page.waitForURL(/by=category.*stack=site.*range=.*root=.*node=/);
    await assertSurvivesReload(page);
  });
});

test("a reload keeps a finding, a moved row and a chosen block", async () => {
  await withExample(async (page) => {
    await clickMiddle(page, page.locator("#findings .choice").first());
    await show(page, "Categories");
    await page
      .locator(".site select")
      .first()
      .selectOption({ label: "gradient" });
    await page.waitForURL(/finding=0.*moved=/);
    await assertSurvivesReload(page);

    await show(page, "Allocations");
    await clickMiddle(page, page.locator("#allocations .choice").first());
    await page.waitForURL(/allocation=/);
    await assertSurvivesReload(page);
  });
});

test("Back undoes one step at a time, and Forward makes it again", async () => {
  await withExample(async (page) => {
    const pictures = [await picture(page)];
    const steps = [
      () => press(page, "Start"),
      () => press(page, "End"),
      () => choose(page, "Metric", "reserved"),
      () => page.getByLabel("Search").pressSequentially("matmul"),
      () => show(page, "Segments"),
    ];
    for (const step of steps) {
      await step();
      pictures.push(await picture(page));
    }
    for (const earlier of pictures.slice(0, -1).reverse()) {
      await travel(page, -1);
      assert.deepEqual(await picture(page), earlier);
    }
    await travel(page, steps.length);
    assert.deepEqual(await picture(page), pictures.at(-1));
  });
});

test("Back returns to the file that was open", async () => {
  await withPage({ args: [EXAMPLE, TRACE] }, async (page) => {
    const bytes = await total(page);
    await page.getByLabel("File").selectOption({ index: 1 });
    await page.waitForSelector(`#total:not([data-bytes="${bytes}"])`);
    await page.goBack();
    await page.waitForSelector(`#total[data-bytes="${bytes}"]`);
  });
});

test("`at` takes what --at does", async () => {
  for (const at of ["oom", "end", "peak", "start", "1,500"]) {
    const { bytes, event } = await breakdown(EXAMPLE, "--at", at);
    await withExample(async (page) => {
      assert.equal(await total(page), bytes, at);
      assert.equal(await page.inputValue("#event"), String(event ?? ""), at);
    }, `#at=${at}`);
  }
});

test("a link that does not fit the file opens the usual picture", async () => {
  let usual;
  await withExample(async (page) => {
    usual = await picture(page);
  });
  const fields =
    "part=9&view=x&metric=x&at=x&by=x&stack=x&detail=0&range=9.3&root=99999" +
    "&node=1.x&allocation=99999&offender=99999&finding=9&moved=1.99";
  await withExample(async (page) => {
    assert.deepEqual(await picture(page), usual);
  }, `#${fields}`);
});

test("a reload keeps the chosen band, and a double click is one step", async () => {
  await withExample(async (page) => {
    const { y } = await page.locator("#timeline").boundingBox();
    await page.mouse.click(500, y + 140);
    const band = await page.textContent("#band");
    assert.match(band, /activation/);
    await assertSurvivesReload(page);
    assert.equal(await page.textContent("#band"), band);

    const zoomed = await picture(page);
    await page.mouse.dblclick(700, y + 140);
    assert.notDeepEqual(await picture(page), zoomed);
    await travel(page, -1);
    assert.deepEqual(await picture(page), zoomed);
  }, "#range=200.1000&at=300");
});
