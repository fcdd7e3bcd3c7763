// Writes a small simulated snapshot whose sites are easily confused: one line's
// number starts another's, one site calls another, and one has two categories.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

export const MIB = 2 ** 20;
/** The program lies in a home directory, which no page may show. */
export const PROJECT = "/home/ana/llm";

const BASE = 0x7f0000000000;
const RESERVED = 200 * MIB;

function frame(name, file, line) {
  return { name, filename: `${PROJECT}/${file}`, line };
}

// Stacks are listed innermost first, as PyTorch lists them.
const MAIN = [frame("main", "train.py", 9)];
const CALL_MODULE = {
  name: "_call_impl",
  filename: "/venv/lib/python3.12/site-packages/torch/nn/modules/module.py",
  line: 1784,
};
const LINE_39 = [frame("forward", "model.py", 39), CALL_MODULE, ...MAIN];
const LINE_399 = [frame("forward", "model.py", 399), CALL_MODULE, ...MAIN];
const CALLED_BY_39 = [frame("rotate", "rope.py", 5), ...LINE_39];
const LOAD = [frame("it's (odd) $x", "data.py", 3), ...MAIN];
const CLEAN_UP = [frame("clean_up", "train.py", 77), ...MAIN];

const BLOCKS = [
  { mib: 40, frames: LINE_39, category: "activation" },
  { mib: 10, frames: LINE_39, category: "temporary" },
  { mib: 12, frames: LINE_399, category: "activation" },
  { mib: 12, frames: LINE_399, category: "activation" },
  { mib: 8, frames: CALLED_BY_39, category: "activation" },
  { mib: 6, frames: LOAD, category: "input" },
  { mib: 4, frames: [], category: "unknown" },
];

/** The tool believes that frees repeat their allocations only at many places. */
function repeatedFrees() {
  return [1, 2, 3, 4, 5, 6, 7, 8].flatMap((line) => {
    const frames = [frame("log", "log.py", line), ...MAIN];
    const block = { addr: BASE, size: 2 * MIB, frames };
    const actions = ["alloc", "free_requested", "free_completed"];
    return actions.map((action) => ({ action, ...block }));
  });
}

/**
 * Every block is freed after the peak. With `frees: "own"`, `clean_up` frees all
 * but the second, whose free has no stack. With `"repeated"`, each free has its
 * allocation's stack, as PyTorch's `context="alloc"` records it.
 */
export function writeSitesSnapshot(parent, { frees = "own" } = {}) {
  const allocations = [];
  let addr = BASE;
  for (const { mib, frames, category } of BLOCKS) {
    const size = mib * MIB;
    allocations.push({ action: "alloc", addr, size, frames, category });
    addr += size;
  }
  const ends = allocations.flatMap(({ addr, size, frames }, index) => {
    const own = index === 1 ? [] : CLEAN_UP;
    const free = { addr, size, frames: frees === "own" ? own : frames };
    return [
      { action: "free_requested", ...free },
      { action: "free_completed", ...free },
    ];
  });
  if (frees === "repeated") {
    ends.push(...repeatedFrees());
  }
  const segment = {
    device: 0,
    address: BASE,
    total_size: RESERVED,
    stream: 0,
    segment_type: "large",
    blocks: [{ address: BASE, size: RESERVED, state: "inactive", frames: [] }],
  };
  const events = [...allocations, ...ends].map((event) => ({
    ...event,
    stream: 0,
  }));
  const path = join(parent, `sites-${frees}.json`);
  const snapshot = { segments: [segment], device_traces: [events] };
  writeFileSync(path, JSON.stringify(snapshot));
  return path;
}
