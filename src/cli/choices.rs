//! The options that take one of a few words, with the help for each word.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::analysis::By;
use crate::model::{Frames, GPUS, Gpu, Metric};
use crate::render::Format;

pub fn metric() -> impl TypedValueParser<Value = Metric> {
    one_of(&Metric::ALL, Metric::name, |metric| match metric {
        Metric::Allocated => "Blocks that tensors hold, as max_memory_allocated() counts them",
        Metric::Active => "Allocated blocks, and freed ones that another stream still uses",
        Metric::Requested => {
            "The bytes that tensors asked for, before the allocator rounded them up"
        }
        Metric::Reserved => {
            "All that PyTorch holds, cache included, as max_memory_reserved() counts it"
        }
    })
}

pub fn by() -> impl TypedValueParser<Value = By> {
    one_of(&By::ALL, By::name, |by| match by {
        By::Stack => "The call stack, outermost frame first",
        By::Site => "The innermost frame of your code, with its callers below",
        By::Category => "Parameter, gradient, activation and so on",
        By::Module => {
            "The class of the innermost nn.Module; a recording by run knows your own classes"
        }
        By::Tensor => "Tensor name, shape and dtype",
    })
}

pub fn frames() -> impl TypedValueParser<Value = Frames> {
    one_of(&Frames::ALL, Frames::name, |frames| match frames {
        Frames::Auto => "The user's and libraries' Python frames, then the operator",
        Frames::Python => "Every Python frame",
        Frames::All => "Every Python and C++ frame",
    })
}

pub fn format() -> impl TypedValueParser<Value = Format> {
    one_of(&Format::ALL, Format::name, |format| match format {
        Format::Text => "A call tree that fits one screen",
        Format::Xla => "XLA's stack trace breakdown",
        Format::Markdown => "For a pull request comment or a job summary",
        Format::Json => "Everything, never trimmed",
        Format::Csv => "A row per live allocation",
        Format::Folded => "Folded stacks, for other flamegraph tools",
        Format::Dot => "The tree for Graphviz",
        Format::Svg => "A flamegraph",
        Format::Html => "The interactive report",
        Format::Preview => "A page with no script, for experiment trackers",
        Format::Pickle => "A saved state: only the chosen moment, as a small snapshot",
    })
}

pub fn gpu() -> impl TypedValueParser<Value = Gpu> {
    one_of(GPUS, |gpu| gpu.name, |gpu| gpu.model)
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
    help: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let words = all
        .iter()
        .map(|&choice| PossibleValue::new(name(choice)).help(help(choice)));
    PossibleValuesParser::new(words).map(move |word| {
        let chosen = all
            .iter()
            .find(|&&choice| name(choice).eq_ignore_ascii_case(&word));
        *chosen.expect("the parser accepts only these names")
    })
}
