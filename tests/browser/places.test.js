// Opens the page where people do: in Chromium and in Firefox, from a file, over
// plain http and in sandboxed frames. Playwright drives only its own build of
// Firefox, so these tests use Puppeteer.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { ROOT, breakdown, findChromium, findFirefox, tool } from "./browser.js";

const EXAMPLE = join(ROOT, "fixtures/example.pickle.gz");
/** Browsers trust `localhost` as they do https, so the server goes by this. */
const HOST = "report.test";

const folder = mkdtempSync(join(tmpdir(), "stormlog-peak-"));
const file = join(folder, "report.html");
await tool(EXAMPLE, "-o", file);
const report = readFileSync(file, "utf8");
const atEnd = await breakdown(EXAMPLE, "--at", "end");

function frame(source) {
  return `<!DOCTYPE html><iframe sandbox="allow-scripts" width="1300" height="1200" ${source}></iframe>`;
}

const escaped = report.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
const PAGES = {
  "/plain": report,
  "/sandboxed-by-header": report,
  "/framed": frame('src="/plain"'),
  "/srcdoc": frame(`srcdoc="${escaped}"`),
};
const server = createServer(({ url }, response) => {
  response.setHeader("Content-Type", "text/html; charset=utf-8");
  if (url === "/sandboxed-by-header") {
    response.setHeader("Content-Security-Policy", "sandbox allow-scripts");
  }
  response.end(PAGES[url]);
});
await once(server.listen(0, "127.0.0.1"), "listening");
after(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

const BROWSERS = {
  Chromium: {
    executablePath: findChromium(),
    args: [
      "--no-sandbox",
      "--no-proxy-server",
      `--host-resolver-rules=MAP ${HOST} 127.0.0.1`,
    ],
  },
  Firefox: {
    browser: "firefox",
    executablePath: findFirefox(),
    extraPrefsFirefox: {
      "network.dns.localDomains": HOST,
      "network.proxy.type": 0,
    },
  },
};

function paintedPixels(canvas) {
  const context = canvas.getContext("2d");
  const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, index) => index % 4 === 3 && value > 0).length;
}

/** Goes through every view of the report that `inner` holds. */
async function tour(inner) {
  await inner.waitForSelector("#total");
  assert.ok((await inner.$eval("#timeline canvas", paintedPixels)) > 10000);
  await inner.click("#findings .choice");
  await inner.waitForSelector("#cure");
  await inner.click('[data-key="End"]');
  await inner.waitForSelector(`#total[data-bytes="${atEnd.bytes}"]`);
  const views = await inner.$$eval('[role="tab"]', (tabs) =>
    tabs.map((tab) => tab.dataset.key),
  );
  for (const view of views) {
    const tab = `[role="tab"][data-key="${view}"]`;
    await inner.click(tab);
    await inner.waitForSelector(`${tab}[aria-selected="true"]`);
    assert.ok(await inner.$eval("#view", (panel) => panel.innerText), view);
  }
}

for (const [name, options] of Object.entries(BROWSERS)) {
  test(`the page draws in ${name}`, async (t) => {
    const defaultViewport = { width: 1366, height: 1300 };
    const browser = await puppeteer.launch({ ...options, defaultViewport });
    t.after(() => browser.close());
    const origin = `http://${HOST}:${server.address().port}`;
    const urls = Object.keys(PAGES).map((path) => origin + path);
    for (const url of [pathToFileURL(file).href, ...urls]) {
      await t.test(new URL(url).pathname.split("/").at(-1), async () => {
        const page = await browser.newPage();
        const errors = [];
        page.on("pageerror", (error) => errors.push(error.message));
        await page.goto(url);
        const iframe = await page.$("iframe");
        await tour(iframe ? await iframe.contentFrame() : page);
        if (url.startsWith("http")) {
          assert.equal(await page.evaluate(() => isSecureContext), false);
        }
        await page.close();
        // Firefox asks for an icon unbidden, and reports that the page forbids it.
        const own = errors.filter((error) => !error.includes("favicon.ico"));
        assert.deepEqual(own, []);
      });
    }
  });
}
