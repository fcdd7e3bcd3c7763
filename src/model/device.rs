//! Names of devices.

use std::{fmt, str::FromStr};

/// A device, written `1`, `cuda:1`, `mps:0` or `cpu`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceId {
    /// A CUDA device, or any device of a snapshot, which records an index but no backend.
    Index(u32),
    /// Another accelerator in a profiler trace, by backend and index.
    Named(String, u32),
    /// Host memory in a profiler trace.
    Cpu,
}

impl DeviceId {
    /// The device's index within its backend.
    pub fn index(&self) -> Option<u32> {
        match self {
            Self::Index(index) | Self::Named(_, index) => Some(*index),
            Self::Cpu => None,
        }
    }

    /// Whether `wanted` names this device. A bare index has no backend, so it matches any accelerator's.
    pub fn answers_to(&self, wanted: &Self) -> bool {
        let either_is_bare = matches!(self, Self::Index(_)) || matches!(wanted, Self::Index(_));
        self == wanted || (either_is_bare && self.index() == wanted.index())
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "{index}"),
            Self::Named(backend, index) => write!(f, "{backend}:{index}"),
            Self::Cpu => f.write_str("cpu"),
        }
    }
}

impl FromStr for DeviceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (backend, index) = match text.split_once(':') {
            Some(parts) => parts,
            None if text.starts_with(|c: char| c.is_ascii_alphabetic()) => (text.as_str(), "0"),
            None => ("cuda", text.as_str()),
        };
        match (backend, index.parse()) {
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", Ok(index)) => Ok(Self::Index(index)),
            (_, Ok(index)) if backend.bytes().all(|b| b.is_ascii_alphanumeric()) => {
                Ok(Self::Named(backend.into(), index))
            }
            _ => Err("expected an index, `cuda:N` or `cpu`".into()),
        }
    }
}
