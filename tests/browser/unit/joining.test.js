// Checks what joining the modules into one script relies on.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const SCRIPT = join(import.meta.dirname, "../../../src/render/page/script");
const IMPORT = /^import (\{[^}]*\}) from "\.\/(.*)";$/gm;
const DECLARATION =
  /^(?:export )?(?:async )?(?:function|class|const|let) (\w+)/gm;

function read(name) {
  return readFileSync(join(SCRIPT, name), "utf8");
}

const modules = read("modules.txt").trim().split("\n");

test("the list names every module once", () => {
  const files = readdirSync(SCRIPT).filter((name) => name.endsWith(".js"));
  assert.deepEqual(modules.toSorted(), files.toSorted());
});

test("a module imports only from those before it, and renames nothing", () => {
  for (const [position, module] of modules.entries()) {
    const earlier = modules.slice(0, position);
    for (const [, names, source] of read(module).matchAll(IMPORT)) {
      assert.ok(earlier.includes(source), `${module} imports ${source}`);
      assert.doesNotMatch(names, / as /, module);
    }
  }
});

test("top-level names are distinct", () => {
  const seen = new Set();
  for (const module of modules) {
    for (const [, name] of read(module).matchAll(DECLARATION)) {
      assert.ok(!seen.has(name), `${module} declares ${name} again`);
      seen.add(name);
    }
  }
});
