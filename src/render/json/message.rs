//! The JSON for error messages. It has the report's keys, with `null` for what only a recording holds.

use std::io::{self, Write};

use serde::Serialize;

use super::values::Device;
use super::{Report, SCHEMA, write_line};
use crate::analysis::{LogFile, LogReport, LoggedOom};
use crate::model::{DeviceId, IndexMap, MessageKind, Rounded, Text};
use crate::render::wording::message as wording;

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    devices: Vec<DeviceSummary<'a>>,
}

#[derive(Serialize)]
struct DeviceSummary<'a> {
    device: Option<Device<'a>>,
    events: usize,
    has_history: bool,
    peaks: Peaks,
    ooms: Vec<Oom>,
}

/// A message tells of one moment, which need not be the peak.
#[derive(Default, Serialize)]
struct Peaks {
    allocated: Option<u64>,
    active: Option<u64>,
    requested: Option<u64>,
    reserved: Option<u64>,
}

#[derive(Serialize)]
struct Oom {
    event: Option<usize>,
    size: Option<u64>,
    device_free: Option<u64>,
    allocated: Option<u64>,
    reserved: Option<u64>,
    pending_free: Option<u64>,
    cached: Option<u64>,
    private_pools: Option<u64>,
    largest_gap: Option<u64>,
    cause: &'static str,
    verdict: String,
    advice: String,
    site: Option<Text>,
    stack: Vec<Text>,
    message: &'static str,
    rank: Option<u32>,
    times: u64,
    device_total: Option<u64>,
    allowed: Option<u64>,
    outside_pytorch: Option<u64>,
    other_processes: Option<u64>,
    unattributed: Option<u64>,
    command: Option<String>,
}

pub fn write(report: &LogReport, out: &mut impl Write) -> io::Result<()> {
    let json: Report<_, ()> = Report {
        schema: SCHEMA,
        files: report.files.iter().map(file).collect(),
        breakdown: None,
        phases: None,
        leaks: None,
        findings: Vec::new(),
        findings_together: None,
        ranks: None,
        budget: None,
        unreadable: &report.unreadable,
        notes: wording::notes(report),
        prediction: None,
    };
    write_line(&json, out)
}

fn file(file: &LogFile) -> File<'_> {
    let mut by_device: IndexMap<Option<&DeviceId>, Vec<Oom>> = IndexMap::default();
    for failure in &file.failures {
        by_device
            .entry(failure.device.as_ref())
            .or_default()
            .push(oom(failure));
    }
    by_device.sort_by_cached_key(|&device, _| (device.is_none(), device));
    let devices = by_device.into_iter().map(|(device, ooms)| DeviceSummary {
        device: device.map(Device),
        events: 0,
        has_history: false,
        peaks: Peaks::default(),
        ooms,
    });
    File {
        path: &file.path,
        devices: devices.collect(),
    }
}

fn oom(oom: &LoggedOom) -> Oom {
    let bytes = |figure: Option<Rounded>| figure.map(|figure| figure.bytes);
    let (message, account) = (&oom.message, oom.account);
    let outside = account.and_then(|account| account.outside);
    Oom {
        event: None,
        size: bytes(message.request),
        device_free: bytes(message.free),
        allocated: account
            .map(|account| account.tensors)
            .or(bytes(message.allocated)),
        reserved: account.map(|account| account.reserved()),
        pending_free: None,
        cached: account.map(|account| account.cache.saturating_add(account.private_pools)),
        private_pools: account.map(|account| account.private_pools),
        largest_gap: None,
        cause: oom.cause.name(),
        verdict: wording::verdict(oom),
        advice: oom.advice.to_string(),
        site: oom.path.as_ref().map(|path| path.site().text()),
        stack: oom
            .path
            .as_ref()
            .map(|path| path.spelled())
            .unwrap_or_default(),
        message: kind(message.kind),
        rank: oom.rank,
        times: oom.times,
        device_total: bytes(message.total),
        // With no fraction set, the cudaMallocAsync backend prints 2^64.
        allowed: bytes(message.allowed).filter(|&allowed| allowed < u64::MAX),
        outside_pytorch: outside.and_then(|outside| outside.this_process),
        other_processes: outside.and_then(|outside| outside.other_processes),
        unattributed: outside.map(|outside| outside.unattributed),
        command: wording::command(oom),
    }
}

fn kind(kind: MessageKind) -> &'static str {
    match kind {
        MessageKind::Allocator
        | MessageKind::OldAllocator
        | MessageKind::Exabyte
        | MessageKind::Rejected => "allocator",
        MessageKind::MallocAsync => "malloc_async",
        MessageKind::Driver => "driver",
        MessageKind::Library => "library",
        MessageKind::Host => "cpu",
        MessageKind::Mps => "mps",
    }
}
