//! What the names and codes in a trace stand for.

use memchr::memmem;

use super::spans::SpanKind;
use crate::model::{DeviceId, Frame, Role, StrId, Tables, annotation_kind};

/// How the name of each of the autograd engine's spans starts.
pub const EVALUATE: &str = "autograd::engine::evaluate_function: ";

/// `<built-in method view of Tensor object at 0x7f…>` without its address, which differs from call to call.
pub fn without_address(name: &[u8]) -> &[u8] {
    if name.starts_with(b"<built-in")
        && let Some(end) = memmem::rfind(name, b" at 0x")
    {
        return &name[..end];
    }
    name
}

/// The frame for a span with this name.
pub fn frame(text: &str, kind: SpanKind, tables: &mut Tables) -> Frame {
    match kind {
        SpanKind::Annotation => fileless(annotation_kind(text), Role::Annotation, tables),
        SpanKind::Backward | SpanKind::Operator => {
            let name = text
                .trim_start_matches(EVALUATE)
                .trim_start_matches("torch::autograd::");
            fileless(name, Role::Operator, tables)
        }
        SpanKind::Python => python_frame(text, tables),
    }
}

/// `nn.Module: Linear_0` is a module, `model.py(44): forward` is a function, and anything else is built in.
fn python_frame(text: &str, tables: &mut Tables) -> Frame {
    if let Some(instance) = text.strip_prefix("nn.Module: ") {
        return fileless(instance, Role::Module, tables);
    }
    if let Some((place, name)) = text.rsplit_once("): ")
        && let Some((file, line)) = place.rsplit_once('(')
    {
        let name = tables.add_str(name.as_bytes());
        let file = tables.add_str(file.as_bytes());
        return Frame::new(name, file, line.parse().unwrap_or(0), None);
    }
    fileless(text.trim_matches(['<', '>']), Role::Native, tables)
}

fn fileless(name: &str, role: Role, tables: &mut Tables) -> Frame {
    Frame::new(tables.add_str(name.as_bytes()), StrId::EMPTY, 0, Some(role))
}

/// The 44 of `model.py:44`.
pub fn line_number(place: &[u8]) -> Option<u32> {
    let digits = place.rsplit(|&byte| byte == b':').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// `code` is a value of `c10::DeviceType`.
pub fn device(code: Option<i64>, index: Option<i64>) -> DeviceId {
    let index = index.and_then(|index| index.try_into().ok()).unwrap_or(0);
    let named = |backend: &str| DeviceId::Named(backend.into(), index);
    match code.unwrap_or(0) {
        // CPU, MKLDNN and IDEEP.
        0 | 2 | 5 => DeviceId::Cpu,
        // CUDA and HIP.
        1 | 6 => DeviceId::Index(index),
        9 => named("xla"),
        12 => named("xpu"),
        13 => named("mps"),
        15 => named("hpu"),
        19 => named("mtia"),
        20 => named("privateuse1"),
        other => named(&format!("type{}", other.unsigned_abs())),
    }
}
