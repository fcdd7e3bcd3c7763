// Writes a small simulated snapshot that has what the fixtures lack: pending
// frees, a private pool, expandable segments, older memory and a tensor index.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const MIB = 2 ** 20;
/** Large expandable segments are mapped in pages of this size. */
const PAGE = 20 * MIB;
const TORCH = "/venv/lib/python3.12/site-packages/torch";

const OLDER = 0x7f0000000000;
const LARGE = 0x7f1000000000;
const SMALL = 0x7f2000000000;
const PRIVATE = 0x7f3000000000;

function frame(name, filename, line) {
  return { name, filename, line };
}

// Stacks are listed innermost first, as PyTorch lists them.
const CALL_MODULE = frame("_call_impl", `${TORCH}/nn/modules/module.py`, 1784);
const MAIN = [frame("main", "/project/train.py", 9)];
const STEP = [frame("train_step", "/project/train.py", 41), ...MAIN];
const MODEL = [frame("forward", "/project/model.py", 70), CALL_MODULE, ...STEP];
const BLOCK = [
  frame("forward", "/project/model.py", 24),
  CALL_MODULE,
  ...MODEL,
];
const LINEAR = [
  frame("forward", `${TORCH}/nn/modules/linear.py`, 134),
  CALL_MODULE,
  ...BLOCK,
];
const OPTIMIZER = [
  frame("_init_group", `${TORCH}/optim/adam.py`, 179),
  ...STEP,
];
const CAPTURE = [frame("capture", "/project/graph.py", 12), ...MAIN];

function operator(name, callers) {
  return [frame(`at::_ops::${name}::call()`, "??", 0), ...callers];
}

function block(addr, size, frames) {
  return { addr, size, frames };
}

const olderWeight = block(OLDER, 4 * MIB, []);
const olderBuffer = block(OLDER + 8 * MIB, 2 * MIB, []);
const hidden = block(LARGE, 6 * MIB, operator("linear", LINEAR));
/** It has the origin of `hidden`, and is pending while that is still in use. */
const shared = block(LARGE + 6 * MIB, 24 * MIB, operator("linear", LINEAR));
const scores = block(LARGE + 30 * MIB, 40 * MIB, operator("matmul", BLOCK));
const average = block(
  LARGE + 70 * MIB,
  4 * MIB,
  operator("zeros_like", OPTIMIZER),
);
/** Its request is rounded up to 1,024 bytes. */
const mask = block(SMALL, 1000, operator("ones", MODEL));
const stackless = block(SMALL + 1024, 512, []);
const captured = block(PRIVATE, 3 * MIB, operator("empty", CAPTURE));

function event(action, { addr, size, frames = [] }) {
  return { action, addr, size, stream: 0, frames };
}

const BEFORE_PENDING = [
  event("segment_map", { addr: SMALL, size: 2 * MIB }),
  event("alloc", mask),
  event("alloc", stackless),
  event("segment_map", { addr: LARGE, size: PAGE }),
  event("alloc", hidden),
  event("segment_map", { addr: LARGE + PAGE, size: PAGE }),
  event("alloc", shared),
  event("segment_map", { addr: LARGE + 2 * PAGE, size: 2 * PAGE }),
  event("alloc", scores),
  event("alloc", average),
  event("segment_alloc", { addr: PRIVATE, size: 20 * MIB }),
  event("alloc", captured),
  event("free_requested", scores),
  event("free_completed", scores),
  event("free_requested", olderBuffer),
];
const EVENTS = [
  ...BEFORE_PENDING,
  event("free_requested", shared),
  event("free_completed", olderBuffer),
  event("free_completed", shared),
  event("segment_unmap", { addr: LARGE + PAGE, size: PAGE }),
  event("free_requested", mask),
];

/** After this event, the frees of `shared` and `olderBuffer` are pending. */
export const PENDING_EVENT = BEFORE_PENDING.length;

/** Describes a segment at the dump, with free blocks between those in use. */
function segment(address, size, inUse, traits = {}) {
  const blocks = [];
  let freeFrom = address;
  const addFree = (end) => {
    if (freeFrom < end) {
      blocks.push({
        address: freeFrom,
        size: end - freeFrom,
        requested_size: 0,
        state: "inactive",
        frames: [],
      });
    }
  };
  for (const { addr, size: requested, frames, state } of inUse) {
    const rounded = Math.ceil(requested / 512) * 512;
    addFree(addr);
    blocks.push({
      address: addr,
      size: rounded,
      requested_size: requested,
      state: state ?? "active_allocated",
      frames,
    });
    freeFrom = addr + rounded;
  }
  addFree(address + size);
  return {
    device: 0,
    address,
    total_size: size,
    stream: 0,
    segment_type: "large",
    segment_pool_id: [0, 0],
    is_expandable: false,
    blocks,
    ...traits,
  };
}

function tensor({ addr, size }, names) {
  const view = { shape: [size / 4], dtype: "torch.float32", size_bytes: size };
  return { storage_ptr_int: addr, names, tensors: [view] };
}

/** Writes a forward pass through layers that are older than the trace. */
export function writeLateSnapshot(parent) {
  const layers = [...Array(8).keys()];
  const weights = layers.map((at) => block(OLDER + at * 4 * MIB, 4 * MIB, []));
  const outputs = layers.map((at) =>
    block(LARGE + at * 2 * MIB, 2 * MIB, operator("linear", LINEAR)),
  );
  const snapshot = {
    segments: [
      segment(OLDER, 32 * MIB, weights),
      segment(LARGE, 16 * MIB, outputs),
    ],
    device_traces: [
      outputs.map((output) => ({ action: "alloc", stream: 0, ...output })),
    ],
  };
  const path = join(parent, "late.json");
  writeFileSync(path, JSON.stringify(snapshot));
  return path;
}

/** Writes the snapshot and its tensor index, and gives the snapshot's path. */
export function writeSimulatedSnapshot(parent) {
  const pendingMask = { ...mask, state: "active_pending_free" };
  const snapshot = {
    segments: [
      segment(OLDER, 20 * MIB, [olderWeight]),
      segment(LARGE, PAGE, [hidden], { is_expandable: true }),
      segment(LARGE + 2 * PAGE, 2 * PAGE, [average], { is_expandable: true }),
      segment(SMALL, 2 * MIB, [pendingMask, stackless], {
        is_expandable: true,
        segment_type: "small",
      }),
      segment(PRIVATE, 20 * MIB, [captured], { segment_pool_id: [0, 1] }),
    ],
    device_traces: [
      EVENTS.map((entry, index) => ({ ...entry, time_us: 10 * index })),
    ],
  };
  const index = {
    device_index: 0,
    attributed_storage_pointers: [
      tensor(olderWeight, ["model.embed.weight"]),
      tensor(hidden, ["cache.hidden"]),
      tensor(average, []),
    ],
  };
  const folder = join(parent, "simulated");
  mkdirSync(folder);
  const path = join(folder, "snapshot.json");
  writeFileSync(path, JSON.stringify(snapshot));
  writeFileSync(
    join(folder, "cuda_tensor_attribution.json"),
    JSON.stringify(index),
  );
  return path;
}
