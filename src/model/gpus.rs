//! The GPUs that the stand-in can play.

const MIB: u64 = 1 << 20;
/// The first major compute capability with bfloat16 and flash attention.
const AMPERE: u32 = 8;

#[derive(Clone, Copy)]
pub struct Gpu {
    /// As `--gpu` spells it.
    pub name: &'static str,
    /// As the driver reports it.
    pub model: &'static str,
    /// The total that PyTorch reports. It differs a little between drivers.
    memory_mib: u64,
    /// What the CUDA context and its libraries typically take of that.
    context_mib: u64,
    /// It decides the attention kernel and the sizes of workspaces.
    pub capability: &'static str,
    /// Some kernels size their scratch memory by it.
    pub multiprocessors: u32,
}

impl Gpu {
    /// The bytes that PyTorch can typically reserve.
    pub fn capacity(&self) -> u64 {
        (self.memory_mib - self.context_mib) * MIB
    }

    pub fn context(&self) -> u64 {
        self.context_mib * MIB
    }

    fn is_before_ampere(&self) -> bool {
        let major = self.capability.split('.').next();
        major.and_then(|major| major.parse::<u32>().ok()) < Some(AMPERE)
    }
}

/// The GPUs other than `target` that can give `bytes`, smallest first.
///
/// A figure from a recent GPU does not hold for one before Ampere, which takes other kernels and more memory.
pub fn others_with_room(target: &str, bytes: u64) -> Vec<&'static Gpu> {
    let is_old_target = GPUS
        .iter()
        .any(|gpu| gpu.name == target && gpu.is_before_ampere());
    let mut found: Vec<&Gpu> = GPUS
        .iter()
        .filter(|gpu| gpu.name != target && gpu.capacity() >= bytes)
        .filter(|gpu| is_old_target || !gpu.is_before_ampere())
        .collect();
    found.sort_by_key(|gpu| gpu.capacity());
    found
}

/// The GPUs that have about `total` bytes, nearest first.
pub fn gpus_of_size(total: u64) -> Vec<&'static Gpu> {
    /// Windows reports a card's nominal size, which is up to 2.5% above what Linux does.
    const TOLERANCE_ONE_IN: u64 = 40;
    let distance = |gpu: &&Gpu| total.abs_diff(gpu.memory_mib * MIB);
    let mut found: Vec<&Gpu> = GPUS
        .iter()
        .filter(|gpu| distance(gpu) <= total / TOLERANCE_ONE_IN)
        .collect();
    found.sort_by_key(distance);
    found
}

const fn gpu(
    name: &'static str,
    model: &'static str,
    memory_mib: u64,
    context_mib: u64,
    capability: &'static str,
    multiprocessors: u32,
) -> Gpu {
    Gpu {
        name,
        model,
        memory_mib,
        context_mib,
        capability,
        multiprocessors,
    }
}

#[rustfmt::skip]
pub const GPUS: &[Gpu] = &[
    //  name         model                        memory   context  capability  multiprocessors
    gpu("t4",        "Tesla T4",                   14_912,  150,     "7.5",      40),
    gpu("v100-16gb", "Tesla V100-SXM2-16GB",       16_144,  400,     "7.0",      80),
    gpu("v100-32gb", "Tesla V100-SXM2-32GB",       32_494,  400,     "7.0",      80),
    gpu("a10g",      "NVIDIA A10G",                22_502,  320,     "8.6",      80),
    gpu("a40",       "NVIDIA A40",                 45_414,  330,     "8.6",      84),
    gpu("a6000",     "NVIDIA RTX A6000",           48_676,  330,     "8.6",      84),
    gpu("a100-40gb", "NVIDIA A100-SXM4-40GB",      40_338,  520,     "8.0",      108),
    gpu("a100-80gb", "NVIDIA A100-SXM4-80GB",      81_050,  520,     "8.0",      108),
    gpu("l4",        "NVIDIA L4",                  22_478,  250,     "8.9",      58),
    gpu("l40s",      "NVIDIA L40S",                45_386,  520,     "8.9",      142),
    gpu("h100",      "NVIDIA H100 80GB HBM3",      81_008,  700,     "9.0",      132),
    gpu("h200",      "NVIDIA H200",               143_072,  700,     "9.0",      132),
    gpu("b200",      "NVIDIA B200",               182_632,  800,     "10.0",     148),
    gpu("rtx3060",   "NVIDIA GeForce RTX 3060",    12_036,  150,     "8.6",      28),
    gpu("rtx3090",   "NVIDIA GeForce RTX 3090",    24_252,  330,     "8.6",      82),
    gpu("rtx4090",   "NVIDIA GeForce RTX 4090",    24_210,  480,     "8.9",      128),
    gpu("rtx5090",   "NVIDIA GeForce RTX 5090",    32_110,  650,     "12.0",     170),
];
