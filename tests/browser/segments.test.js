// Drives the Segments view with the mouse and the keyboard, in a laptop's window.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { formatSize } from "../../src/render/page/script/format.js";
import { ROOT, breakdown, tool } from "./browser.js";
import { press } from "./gestures.js";
import { EXAMPLE, folder, withPage } from "./session.js";

const viewport = { width: 1366, height: 650 };
const MIB = 2 ** 20;
const GIB = 2 ** 30;

function withSegments(input, body) {
  return withPage(
    { args: [input], fragment: "#view=segments", viewport },
    body,
  );
}

async function lastOom(input) {
  const { files } = JSON.parse(await tool(input, "--format", "json"));
  return files[0].devices[0].ooms.at(-1);
}

/**
 * Simulates a failure on one stream. Two tiny blocks pin its large segment and
 * leave a gap of 600 MiB. Stream 7 has a gap of that size too, and a larger one.
 */
function writeFailure({ stream }) {
  const frames = (line) => [{ name: "step", filename: "/p/job.py", line }];
  const layout = [
    { address: 4 * GIB, size: 2048, stream: 7, blocks: [[600, 2, 1]] },
    {
      address: 8 * GIB,
      size: 1004,
      stream: 0,
      blocks: [
        [400, 2, 2],
        [402, 2, 3],
      ],
    },
  ];
  const trace = [];
  const segments = layout.map(({ address, size, stream, blocks }) => {
    trace.push({
      action: "segment_alloc",
      addr: address,
      size: size * MIB,
      stream,
    });
    const pieces = [];
    let freeFrom = 0;
    const addPiece = (from, length, state, frames) => {
      const size = length * MIB;
      if (size > 0) {
        pieces.push({
          address: address + from * MIB,
          size,
          requested_size: size,
          state,
          frames,
        });
      }
    };
    for (const [from, length, line] of blocks) {
      addPiece(freeFrom, from - freeFrom, "inactive", []);
      addPiece(from, length, "active_allocated", frames(line));
      trace.push({
        action: "alloc",
        addr: address + from * MIB,
        size: length * MIB,
        stream,
        frames: frames(line),
      });
      freeFrom = from + length;
    }
    addPiece(freeFrom, size - freeFrom, "inactive", []);
    return {
      device: 0,
      address,
      total_size: size * MIB,
      stream,
      segment_type: "large",
      segment_pool_id: [0, 0],
      blocks: pieces,
    };
  });
  trace.push({
    action: "oom",
    size: 700 * MIB,
    device_free: 0,
    stream,
    frames: frames(9),
  });
  const path = join(folder, "failure.json");
  writeFileSync(path, JSON.stringify({ segments, device_traces: [trace] }));
  return path;
}

async function middleOf(locator) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

async function assertInWindow(locator) {
  const { y, height } = await locator.boundingBox();
  assert.ok(y >= 0 && y + height <= viewport.height + 1, `at ${y}`);
}

test("segments add up to the reserved bytes", async () => {
  const { bytes } = await breakdown(
    EXAMPLE,
    "--at",
    "900",
    "--metric",
    "reserved",
  );
  const fragment = "#view=segments&at=900";
  await withPage({ args: [EXAMPLE], fragment }, async (page) => {
    let reserved = 0;
    for (const pool of await page.locator(".pool").all()) {
      reserved += Number(await pool.getAttribute("data-bytes"));
    }
    assert.equal(reserved, bytes);
  });
});

test("a block of a segment opens when it is clicked", async () => {
  // This event fills the segment with the lowest address.
  const fragment = "#view=segments&at=21";
  await withPage({ args: [EXAMPLE], fragment }, async (page) => {
    const map = page
      .locator(".pool", { hasText: "large blocks" })
      .locator("canvas");
    await map.click({ position: { x: 1, y: 5 } });
    assert.match(await page.textContent("#detail"), /Allocatedevent 21\b/);
  });
});

test("the marked gap and request are those of the verdict", async () => {
  const captured = join(
    ROOT,
    "fixtures/cuda/captures/oom-fragmentation-observer/snapshot.pickle.gz",
  );
  // Its largest gap is far less than a pixel wide.
  const narrow = join(
    ROOT,
    "fixtures/cuda/captures/oom-capacity-observer/snapshot.pickle.gz",
  );
  for (const input of [captured, narrow, EXAMPLE]) {
    const oom = await lastOom(input);
    await withSegments(input, async (page) => {
      await press(page, "Start");
      assert.equal(await page.locator("#failure, #largest-gap").count(), 0);
      await press(page, "Show the segments then");
      assert.equal(
        await page.getAttribute("#failure .request", "data-bytes"),
        String(oom.size),
      );
      await page.mouse.move(...(await middleOf(page.locator("#largest-gap"))));
      assert.equal(
        await page.textContent("[role=tooltip] b"),
        `${formatSize(oom.largest_gap)} free`,
      );
    });
  }
});

test("a gap in another stream is never the one that is marked", async () => {
  await withSegments(writeFailure({ stream: 0 }), async (page) => {
    await press(page, "Out of memory");
    const pool = page.locator(".pool").first();
    assert.match(await pool.textContent(), /stream 0.*largest gap, 600 MiB/);
    assert.equal(await pool.locator("#largest-gap").count(), 1);
  });
  await withSegments(writeFailure({ stream: 3 }), async (page) => {
    await press(page, "Out of memory");
    assert.match(
      await page.textContent("#failure"),
      /700 MiB.*0 B.*none of the gaps/,
    );
    assert.equal(await page.locator("#largest-gap").count(), 0);
  });
});

test("a tiny block that pins is listed, and opens by its row, the map or a step", async () => {
  await withSegments(writeFailure({ stream: 0 }), async (page) => {
    await press(page, "Out of memory");
    const rows = page.locator("#pins tbody tr");
    assert.deepEqual(await rows.locator("td:first-child").allTextContents(), [
      "2.00 GiB",
      "500 MiB",
      "500 MiB",
    ]);
    const title = () => page.textContent("#detail h2");

    await page.mouse.click(...(await middleOf(rows.first())));
    assert.equal(await title(), "step job.py:1");
    await assertInWindow(page.locator("#detail .stack li").first());

    const [x, y] = await middleOf(page.locator("#chosen-block"));
    await page.keyboard.press("Escape");
    await page.mouse.click(x - 3, y);
    assert.equal(await title(), "step job.py:1");

    await page.locator(".pool canvas").first().press("ArrowDown");
    assert.equal(await title(), "step job.py:2");
    await page.keyboard.press("ArrowDown");
    assert.equal(await title(), "step job.py:3");
    await press(page, "Previous block");
    assert.equal(await title(), "step job.py:2");
  });
});

test("a block's stack opens in the window, even from a map at its lower edge", async () => {
  await withSegments(EXAMPLE, async (page) => {
    const map = page.locator(".pool canvas").first();
    const { x, y } = await map.boundingBox();
    await page.evaluate((top) => scrollTo(0, top), y + 20 - viewport.height);
    await page.mouse.click(x + 2, (await map.boundingBox()).y + 5);
    await assertInWindow(page.locator("#detail .stack li").first());
    await assertInWindow(page.locator("#chosen-block"));
  });
});

test("a gap stands out from the page more than a block, in both themes", async () => {
  for (const colorScheme of ["light", "dark"]) {
    const options = {
      args: [writeFailure({ stream: 0 })],
      fragment: "#view=segments",
      viewport,
      colorScheme,
    };
    await withPage(options, async (page) => {
      await press(page, "Out of memory");
      const row = await page
        .locator(".pool canvas")
        .first()
        .evaluate((canvas) => {
          const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
          copy.drawImage(canvas, 0, -5);
          return [...copy.getImageData(0, 0, canvas.width, 1).data];
        });
      const paper = colorScheme === "light" ? 255 : 22;
      const contrastAt = (share) =>
        Math.abs(row[4 * Math.round((share * row.length) / 4) + 1] - paper);
      // The segment fills the line, and its blocks start two fifths along it.
      assert.ok(contrastAt(0.1) > contrastAt(0.4), colorScheme);
    });
  }
});
