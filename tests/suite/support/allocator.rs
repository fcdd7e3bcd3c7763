//! A plain simulation of PyTorch's caching allocator, which knows every block's true size.
//! It searches for the best fit as the real one does, so it shares no reasoning with the replay.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::MIB;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub expandable: bool,
    pub max_split_size: Option<u64>,
    pub divisions: u64,
    /// Added to each request, as on an NPU.
    pub padding: u64,
}

/// Which blocks a segment may serve.
#[derive(Clone, Copy, PartialEq)]
struct Owner {
    stream: u64,
    pool: u64,
    small: bool,
}

struct Block {
    size: u64,
    requested: u64,
    stream: u64,
    pending: bool,
    frames: Value,
}

#[derive(Default)]
pub struct Allocator {
    pub settings: Settings,
    pub stream: u64,
    /// The second half of a private pool's id; 0 is the default pool.
    pub pool: u64,
    /// The stack of the next events.
    pub frames: Value,
    pub events: Vec<Value>,
    /// Allocated, active, requested and reserved bytes after each event.
    pub counters: Vec<[u64; 4]>,
    pub annotations: Vec<Value>,
    blocks: BTreeMap<u64, Block>,
    /// Size and owner by address. With expandable segments, each is one page.
    ranges: BTreeMap<u64, (u64, Owner)>,
    regions: Vec<Owner>,
}

const BASE: u64 = 0x7f00_0000_0000;

impl Allocator {
    fn record(&mut self, action: &str, address: u64, size: u64, stream: u64) {
        let time = 1000 + 10 * self.events.len();
        let mut event = json!({"action": action, "size": size, "stream": stream, "time_us": time, "frames": self.frames});
        event[if action == "oom" {
            "device_free"
        } else {
            "addr"
        }] = address.into();
        self.events.push(event);
        let sum = |bytes: fn(&Block) -> u64| self.blocks.values().map(bytes).sum();
        let reserved = self.ranges.values().map(|range| range.0).sum();
        self.counters.push([
            sum(|b| if b.pending { 0 } else { b.size }),
            sum(|b| b.size),
            sum(|b| b.requested),
            reserved,
        ]);
    }

    fn round(&self, request: u64) -> u64 {
        let (size, divisions) = (request + self.settings.padding, self.settings.divisions);
        let step = if divisions > 1 && size > 512 * divisions {
            (1 << size.ilog2()) / divisions
        } else {
            512
        };
        size.div_ceil(step) * step
    }

    /// Whole segments, or runs of mapped pages.
    fn segments(&self) -> Vec<(u64, u64, Owner)> {
        let mut segments: Vec<(u64, u64, Owner)> = Vec::new();
        for (&address, &(size, owner)) in &self.ranges {
            match segments.last_mut() {
                Some(run) if self.settings.expandable && run.0 + run.1 == address => run.1 += size,
                _ => segments.push((address, size, owner)),
            }
        }
        segments
    }

    /// Address and size of each free block between `start` and `end`.
    fn gaps(&self, start: u64, end: u64) -> Vec<(u64, u64)> {
        let (mut gaps, mut from) = (Vec::new(), start);
        for (address, size) in self
            .blocks
            .range(start..end)
            .map(|(&address, block)| (address, block.size))
            .chain([(end, 0)])
        {
            gaps.extend((address > from).then(|| (from, address - from)));
            from = address + size;
        }
        gaps
    }

    pub fn alloc(&mut self, requested: u64) -> u64 {
        let rounded = self.round(requested);
        let owner = Owner {
            stream: self.stream,
            pool: self.pool,
            small: rounded <= MIB,
        };
        let limit = self.settings.max_split_size.unwrap_or(u64::MAX);
        let serves = |size: u64| {
            size >= rounded
                && if rounded < limit {
                    size < limit
                } else {
                    size < rounded + 20 * MIB
                }
        };
        let own = self
            .segments()
            .into_iter()
            .filter(|segment| segment.2 == owner);
        let fits = own
            .flat_map(|(address, size, _)| self.gaps(address, address + size))
            .filter(|gap| serves(gap.1));
        let (address, free) = fits
            .min_by_key(|&(address, size)| (size, address))
            .unwrap_or_else(|| self.grow(rounded, owner));
        let splits =
            owner.small || self.settings.expandable || rounded < limit && free - rounded > MIB;
        let size = if splits { rounded } else { free };
        self.blocks.insert(
            address,
            Block {
                size,
                requested,
                stream: self.stream,
                pending: false,
                frames: self.frames.clone(),
            },
        );
        self.record("alloc", address, requested, self.stream);
        address
    }

    /// Reserves room for a block, and returns the free block that results.
    fn grow(&mut self, rounded: u64, owner: Owner) -> (u64, u64) {
        if !self.settings.expandable {
            let size = if owner.small {
                2 * MIB
            } else if rounded < 10 * MIB {
                20 * MIB
            } else {
                rounded.next_multiple_of(2 * MIB)
            };
            // The lowest address that is free, so that released ones come back.
            let address =
                self.ranges.iter().fold(
                    BASE,
                    |at, (&next, range)| if next < at + size { next + range.0 } else { at },
                );
            self.ranges.insert(address, (size, owner));
            self.record("segment_alloc", address, size, owner.stream);
            return (address, size);
        }
        if !self.regions.contains(&owner) {
            self.regions.push(owner);
        }
        let start = BASE
            + ((self
                .regions
                .iter()
                .position(|&other| other == owner)
                .unwrap() as u64)
                << 38);
        let address = self
            .gaps(start, start + (1 << 37))
            .into_iter()
            .find(|gap| gap.1 >= rounded)
            .unwrap()
            .0;
        let page = if owner.small { 2 * MIB } else { 20 * MIB };
        let pages = ((address - start) / page..(address + rounded - start).div_ceil(page))
            .map(|index| start + index * page);
        let missing: Vec<u64> = pages.filter(|at| !self.ranges.contains_key(at)).collect();
        for run in missing.chunk_by(|a, b| a + page == *b) {
            self.ranges
                .extend(run.iter().map(|&at| (at, (page, owner))));
            self.record("segment_map", run[0], run.len() as u64 * page, owner.stream);
        }
        (address, rounded)
    }

    pub fn free(&mut self, address: u64) {
        self.request_free(address);
        self.complete_free(address);
    }

    pub fn request_free(&mut self, address: u64) {
        let block = self.blocks.get_mut(&address).unwrap();
        block.pending = true;
        let (requested, stream) = (block.requested, block.stream);
        self.record("free_requested", address, requested, stream);
    }

    pub fn complete_free(&mut self, address: u64) {
        let block = self.blocks.remove(&address).unwrap();
        self.record("free_completed", address, block.requested, block.stream);
    }

    pub fn empty_cache(&mut self) {
        let is_idle = |address: u64, size| {
            self.blocks
                .range(..address + size)
                .next_back()
                .is_none_or(|(at, block)| at + block.size <= address)
        };
        let idle = self
            .ranges
            .iter()
            .filter(|&(&address, &(size, owner))| owner.pool == 0 && is_idle(address, size));
        let idle: Vec<_> = idle
            .map(|(&address, &(size, owner))| (address, size, owner.stream))
            .collect();
        let expandable = self.settings.expandable;
        for run in idle.chunk_by(|a, b| expandable && a.0 + a.1 == b.0) {
            self.ranges
                .retain(|address, _| run.iter().all(|range| range.0 != *address));
            let action = if expandable {
                "segment_unmap"
            } else {
                "segment_free"
            };
            self.record(
                action,
                run[0].0,
                run.iter().map(|range| range.1).sum(),
                run[0].2,
            );
        }
    }

    pub fn oom(&mut self, size: u64, device_free: u64) {
        self.record("oom", device_free, size, self.stream);
    }

    /// The marker that an earlier dump leaves.
    pub fn checksum(&mut self) {
        self.record(
            "snapshot",
            0,
            self.counters.last().map_or(0, |counters| counters[1]),
            0,
        );
    }

    pub fn edge(&mut self, stage: &str, name: &str) {
        self.annotations
            .push(json!({"stage": stage, "name": name, "device": 0, "time_us": 995 + 10 * self.events.len()}));
    }

    /// What a dump holds if the first `skipped` events have left the ring.
    pub fn snapshot(&self, skipped: usize) -> Value {
        let segment = |(address, size, owner): (u64, u64, Owner)| {
            let active = self.blocks.range(address..address + size).map(|(&address, block)| {
                let state = if block.pending { "active_pending_free" } else { "active_allocated" };
                json!({"address": address, "size": block.size, "requested_size": block.requested, "state": state, "frames": block.frames})
            });
            let free = |(address, size)| json!({"address": address, "size": size, "requested_size": 7, "state": "inactive", "frames": []});
            let mut blocks: Vec<Value> = active
                .chain(self.gaps(address, address + size).into_iter().map(free))
                .collect();
            blocks.sort_by_key(|block| block["address"].as_u64());
            json!({
                "device": 0, "address": address, "total_size": size, "stream": owner.stream, "blocks": blocks,
                "segment_type": if owner.small { "small" } else { "large" },
                "segment_pool_id": [0, owner.pool], "is_expandable": self.settings.expandable,
            })
        };
        let divisions: BTreeMap<_, _> = (0..16)
            .map(|power| ((1 << power).to_string(), self.settings.divisions))
            .collect();
        json!({
            "segments": self.segments().into_iter().map(segment).collect::<Vec<_>>(),
            "device_traces": [self.events[skipped..]],
            "external_annotations": self.annotations,
            "allocator_settings": {
                "expandable_segments": self.settings.expandable,
                "max_split_size": self.settings.max_split_size.map_or(-1, |size| size as i64),
                "roundup_power2_divisions": divisions,
            },
        })
    }

    pub fn pickle(&self) -> Vec<u8> {
        super::pickle(&self.snapshot(0))
    }
}
