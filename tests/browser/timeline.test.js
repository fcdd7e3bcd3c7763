// Drives the timeline with the mouse and the keyboard, in a laptop's window.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { breakdown } from "./browser.js";
import { choose, drag, pixels, press, show } from "./gestures.js";
import { EXAMPLE, folder, withPage } from "./session.js";

const viewport = { width: 1366, height: 650 };
const MIB = 2 ** 20;
/** The plotted area within the canvas, in pixels. */
const AREA = { left: 64, top: 18, height: 170 };
const MODES = ["category", "site", "allocation", "segment"];

function withExample(body) {
  return withPage({ args: [EXAMPLE], viewport }, body);
}

/** Gives the point of the plot at these shares of its width and height. */
async function pointAt(page, along, up) {
  await page.locator("#timeline").scrollIntoViewIfNeeded();
  const box = await page.locator("#timeline").boundingBox();
  return [
    Math.round(box.x + AREA.left + along * (box.width - AREA.left)),
    Math.round(box.y + AREA.top + (1 - up) * AREA.height),
  ];
}

async function tipAt(page, along, up) {
  await page.mouse.move(...(await pointAt(page, along, up)));
  return page.getByRole("tooltip").innerText();
}

/** Reads the events at both ends of the plot from its tooltip. */
async function shownEvents(page) {
  const events = [];
  for (const along of [0, 0.999]) {
    const [, digits = "0"] =
      /^event ([\d,]+)/.exec(await tipAt(page, along, 0.5)) ?? [];
    events.push(Number(digits.replaceAll(",", "")));
  }
  return events;
}

async function dragOver(page, from, to) {
  const [fromX, y] = await pointAt(page, from, 0.5);
  const [toX] = await pointAt(page, to, 0.5);
  await drag(page, { fromX, toX, y });
}

/** Reads all that a click on the plot may change. */
async function choices(page) {
  return {
    event: await page.inputValue("#event"),
    band: await page.locator("#band").textContent(),
    view: await page.getByRole("tab", { selected: true }).textContent(),
    hasDetail: await page.locator("#detail").count(),
  };
}

/** Simulates 60 steps, each of which makes 40 equal blocks and frees them. */
function writeLongTrace() {
  const trace = [];
  for (let step = 0; step < 60; step++) {
    const blocks = Array.from({ length: 40 }, (_, layer) => ({
      addr: (layer + 1) * 8 * MIB,
      size: 8 * MIB,
      frames: [{ name: "forward", filename: "/p/net.py", line: step + 1 }],
    }));
    for (const action of ["alloc", "free_completed"]) {
      trace.push(...blocks.map((block) => ({ action, stream: 0, ...block })));
    }
  }
  const path = join(folder, "long.json");
  writeFileSync(path, JSON.stringify({ segments: [], device_traces: [trace] }));
  return path;
}

test("each mode, axis and range has its own picture", async () => {
  await withExample(async (page) => {
    const dragMinimap = async () => {
      await page.locator("#minimap").scrollIntoViewIfNeeded();
      const { y } = await page.locator("#minimap").boundingBox();
      await drag(page, { fromX: 900, toX: 901, y: y + 10 });
    };
    const changes = [
      () => choose(page, "Stack by", "site"),
      () => choose(page, "Stack by", "segment"),
      () => choose(page, "Stack by", "allocation"),
      () => page.getByRole("slider").press("Home"),
      () => dragOver(page, 0.3, 0.45),
      dragMinimap,
      () => press(page, "Zoom out"),
      () => choose(page, "Axis", "time"),
    ];
    const pictures = new Set([await pixels(page)]);
    for (const change of changes) {
      await change();
      const picture = await pixels(page);
      assert.ok(!pictures.has(picture), String(change));
      pictures.add(picture);
    }
    assert.match(await tipAt(page, 0.5, 0.05), /allocated, .* reserved/);
  });
});

test("buttons and keys stay on what is shown when the moment is elsewhere", async () => {
  await withExample(async (page) => {
    await press(page, "End");
    await dragOver(page, 0.2, 0.6);
    let [first, last] = await shownEvents(page);
    for (const zoomIn of [
      () => press(page, "Zoom in"),
      () => page.keyboard.press("+"),
    ]) {
      await zoomIn();
      const [from, to] = await shownEvents(page);
      assert.ok(first < from && to < last, `${from}–${to} in ${first}–${last}`);
      [first, last] = [from, to];
    }
    await page.keyboard.press("-");
    const wider = await shownEvents(page);
    assert.ok(wider[0] < first && last < wider[1], String(wider));

    await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await shownEvents(page), wider);
    assert.equal(await page.inputValue("#event"), String(wider[1]));
  });
});

test("hover and click name the chosen row where its band is drawn", async () => {
  await withExample(async (page) => {
    await choose(page, "Group by", "category");
    const row = page
      .getByRole("treeitem")
      .filter({ hasText: "optimizer" })
      .first();
    assert.doesNotMatch(await tipAt(page, 0.9, 0.01), /optimizer|zeros_like/);
    await row.click();
    const name = (await page.textContent("#chosen")).replace("chosen: ", "");
    const tip = await tipAt(page, 0.9, 0.01);
    assert.ok(tip.includes(name), `${name} in ${tip}`);
    await page.mouse.click(...(await pointAt(page, 0.9, 0.01)));
    assert.equal(await page.textContent("#band b"), name);
  });
});

test("a click on a band shows its code in every mode, and keeps the view", async () => {
  await withExample(async (page) => {
    await show(page, "Modules");
    for (const mode of MODES) {
      await choose(page, "Stack by", mode);
      const tip = await tipAt(page, 0.6, 0.1);
      await page.mouse.click(...(await pointAt(page, 0.6, 0.1)));
      assert.ok(tip.includes(await page.textContent("#band b")), tip);
      assert.match(
        await page.textContent("#band .stack"),
        /train\.py:\d+/,
        mode,
      );
      assert.match(
        await page.textContent(".band-summary"),
        /train\.py:\d+/,
        mode,
      );
      assert.equal((await choices(page)).view, "Modules");
    }
  });
});

test("a band's panel agrees with the command line, and leads on", async () => {
  await withExample(async (page) => {
    await page.mouse.click(...(await pointAt(page, 0.6, 0.1)));
    const category = await page.textContent("#band b");
    const { categories } = await breakdown(
      EXAMPLE,
      "--at",
      await page.inputValue("#event"),
    );
    assert.equal(
      await page.getAttribute("#band [data-bytes]", "data-bytes"),
      String(categories[category]),
    );

    const line = await page.textContent("#band [aria-current=true] .name");
    await press(page, "Find in the tree");
    const chosen = page.locator("[role=treeitem]").first();
    assert.ok((await chosen.textContent()).includes(line.split(" › ")[0]));
    await press(page, "Open a block");
    assert.ok((await page.textContent("#detail")).includes(line));
    await page.keyboard.press("Escape");
    assert.ok(await page.locator("#band").isHidden());
  });
});

test("the arrows choose each band of the plot in turn", async () => {
  await withExample(async (page) => {
    await page.getByRole("button", { name: "Zoom in" }).focus();
    await page.keyboard.press("Tab");
    const names = [];
    for (const key of ["ArrowUp", "ArrowUp", "ArrowDown"]) {
      await page.keyboard.press(key);
      names.push(await page.textContent("#band b"));
    }
    const legend = await page.locator(".legend > span").allTextContents();
    assert.ok(
      legend.indexOf(names[0]) < legend.indexOf(names[1]),
      String(names),
    );
    assert.equal(names[2], names[0]);
  });
});

test("large blocks can be clicked all along a long simulated trace", async () => {
  await withPage({ args: [writeLongTrace()], viewport }, async (page) => {
    await choose(page, "Stack by", "allocation");
    await dragOver(page, 0.25, 0.999);
    for (const along of [0.1, 0.5, 0.9]) {
      const point = await pointAt(page, along, 0.01);
      assert.match(await tipAt(page, along, 0.01), /8\.00 MiB forward net\.py/);
      await page.mouse.click(...point);
      const step = Math.floor(Number(await page.inputValue("#event")) / 80);
      assert.equal(
        await page.textContent("#band b"),
        `forward net.py:${step + 1}`,
      );
    }
  });
});

test("a double click or a right click changes nothing that a click does", async () => {
  await withExample(async (page) => {
    await show(page, "Allocations");
    await choose(page, "Stack by", "allocation");
    const before = await choices(page);
    const whole = await shownEvents(page);
    await dragOver(page, 0.5, 0.7);
    const point = await pointAt(page, 0.3, 0.1);

    await page.mouse.click(...point, { button: "right" });
    assert.deepEqual(await choices(page), before);
    await page.mouse.dblclick(...point);
    assert.deepEqual(await choices(page), before);
    assert.deepEqual(await shownEvents(page), whole);
    await page.mouse.click(...point);
    assert.notEqual((await choices(page)).event, before.event);
  });
});

test("no control, band or row moves the plot, at any width", async () => {
  await withExample(async (page) => {
    const topOf = (selector) =>
      page
        .locator(selector)
        .evaluate((it) => it.getBoundingClientRect().top + scrollY);
    for (const width of [1366, 1024, 800]) {
      await page.setViewportSize({ ...viewport, width });
      await press(page, "Peak");
      const top = await topOf("#timeline");
      for (const mode of MODES) {
        await choose(page, "Stack by", mode);
        await page.locator("#timeline").press("ArrowUp");
        assert.equal(await topOf("#timeline"), top, `${mode} at ${width}`);
        await page.keyboard.press("Escape");
        const viewTop = await topOf("#view");
        await page.getByRole("treeitem").first().press("Enter");
        assert.equal(await topOf("#view"), viewTop, `${mode} at ${width}`);
        await page.keyboard.press("Escape");
      }
    }
  });
});

test("the minimap marks the peak of the metric, even out of the range", async () => {
  await withExample(async (page) => {
    await press(page, "End");
    const moments = Number(await page.inputValue("#event")) + 2;
    await dragOver(page, 0.01, 0.05);
    for (const metric of ["allocated", "reserved"]) {
      await choose(page, "Metric", metric);
      const { event } = await breakdown(EXAMPLE, "--metric", metric);
      const { width, inked } = await page
        .locator("#minimap canvas")
        .evaluate((canvas) => {
          const floor = new OffscreenCanvas(canvas.width, 1).getContext("2d");
          floor.drawImage(canvas, 0, 1 - canvas.height);
          const { data } = floor.getImageData(0, 0, canvas.width, 1);
          // Only the mark is opaque and nearly black.
          const inked = [...Array(canvas.width).keys()].findIndex(
            (x) => data[4 * x + 3] === 255 && data[4 * x] < 40,
          );
          return { width: canvas.width, inked };
        });
      const expected =
        AREA.left + ((event + 1) / moments) * (width - AREA.left);
      assert.ok(Math.abs(inked - expected) < 3, `${inked} for ${expected}`);
    }
  });
});

test("the cache has a band, and so has its row", async () => {
  await withExample(async (page) => {
    await choose(page, "Metric", "reserved");
    await page.fill("#event", "1900");
    await page.getByRole("treeitem", { name: "[cached]" }).first().click();
    assert.match(await tipAt(page, 0.85, 0.02), /GiB \[cached\]/);
    await page.keyboard.press("Escape");
    assert.match(await tipAt(page, 0.85, 0.6), /GiB \[cached\]/);
  });
});
