//! The `run` command that would tell what an error message cannot.

use crate::analysis::LoggedOom;
use crate::model::{MessageKind, Text};

const ANY_SCRIPT: &str = "YOUR_SCRIPT.py";

pub fn invitation(oom: &LoggedOom) -> String {
    let arguments = if oom.rank.is_some() {
        "your launcher before the script and its arguments after it"
    } else {
        "your script's arguments"
    };
    let mut text =
        format!("To see which lines hold this process's memory, run this with {arguments}.");
    if let [nearest, others @ ..] = oom.similar_gpus().as_slice() {
        text += &format!(
            " It needs no GPU, and gives a prediction for the {}, chosen by its memory alone",
            nearest.name
        );
        if !others.is_empty() {
            let names: Vec<&str> = others.iter().map(|gpu| gpu.name).collect();
            text += &format!(" (also near: {})", names.join(", "));
        }
        text += ". Leave out --gpu to record on your own GPU.";
    }
    text
}

/// `None` for memory that `run` does not record.
pub fn command(oom: &LoggedOom) -> Option<String> {
    if matches!(oom.message.kind, MessageKind::Host | MessageKind::Mps) {
        return None;
    }
    let gpu = oom
        .similar_gpus()
        .first()
        .map_or(String::new(), |gpu| format!(" --gpu {}", gpu.name));
    let script = oom
        .script()
        .map_or(ANY_SCRIPT.into(), |script| as_argument(&script));
    Some(format!("stormlog-peak run{gpu} {script}"))
}

/// As a POSIX shell and our own options would take it for a file's name.
fn as_argument(name: &Text) -> String {
    let folder = if name.starts_with('-') { "./" } else { "" };
    if name
        .chars()
        .all(|next| next.is_alphanumeric() || "._-/+".contains(next))
    {
        return format!("{folder}{name}");
    }
    format!("'{folder}{}'", name.replace('\'', r"'\''"))
}
