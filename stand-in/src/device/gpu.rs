//! Which GPU this is, as the launcher describes it in the environment.

use std::cell::Cell;
use std::str::FromStr;
use std::sync::LazyLock;

/// CUDA 13.2, in CUDA's notation. A driver also serves every older runtime.
pub const DRIVER_VERSION: i32 = 13020;
pub const PCI_BUS_ID: &str = "0000:01:00.0";
pub const UUID: [u8; 16] = *b"stand-in for GPU";

thread_local! {
    /// The ordinal of the device that this thread has chosen.
    pub static CURRENT: Cell<i32> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Gpu {
    pub name: String,
    pub total: usize,
    /// The bytes that can be allocated. The context takes the rest of the total.
    pub capacity: usize,
    /// Where allocation really fails. Above the capacity, it lets a job that does not fit show its peak.
    pub limit: usize,
    pub major: i32,
    pub minor: i32,
    pub multiprocessors: i32,
    /// How many the machine seems to have, so that a rank can choose its own. They all share one memory.
    pub count: i32,
}

impl Gpu {
    fn from_environment() -> Option<Gpu> {
        let capability: String = variable("CAPABILITY")?;
        let (major, minor) = capability.split_once('.')?;
        let capacity = variable("CAPACITY")?;
        Some(Gpu {
            name: variable("NAME")?,
            total: variable("TOTAL")?,
            capacity,
            limit: variable("LIMIT").unwrap_or(capacity),
            major: major.parse().ok()?,
            minor: minor.parse().ok()?,
            multiprocessors: variable("MULTIPROCESSORS")?,
            count: variable("COUNT").unwrap_or(1),
        })
    }

    /// There is no device if the program dropped the launcher's variables.
    pub fn exists(&self) -> bool {
        self.total > 0
    }

    pub fn has_ordinal(&self, ordinal: i32) -> bool {
        (0..self.count).contains(&ordinal)
    }

    /// The compute capability as one number, such as 86.
    pub fn architecture(&self) -> i32 {
        self.major * 10 + self.minor
    }
}

fn variable<T: FromStr>(suffix: &str) -> Option<T> {
    let value = std::env::var(format!("STORMLOG_PEAK_GPU_{suffix}")).ok()?;
    value.parse().ok()
}

pub fn gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::from_environment().unwrap_or_default());
    &GPU
}
