//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint, value_parser};

use super::choices;
use crate::analysis::{Allowance, At, By, Query};
use crate::attribute::{CategoryRule, Expression, Naming, Pattern};
use crate::model::units::ungrouped;
use crate::model::{DeviceId, Frames, Gpu, Metric};
use crate::render::{Format, Style};

const EXAMPLES: &str = "\
Examples:
  stormlog-peak run train.py --batch 32             Record a program on this machine's GPU
  stormlog-peak run --gpu a100-80gb train.py        Predict whether it fits, without a GPU
  stormlog-peak fit --gpu h100 train.py --batch {}  Find the largest batch that fits
  stormlog-peak snapshot.pickle                     Show what filled the GPU in a snapshot
  stormlog-peak snapshot.pickle -o peak.html        Also write an interactive report
  stormlog-peak snapshot.pickle --metric reserved   Include what PyTorch keeps cached
  stormlog-peak job.log                             Explain a \"CUDA out of memory\" in a log
  stormlog-peak dumps/ --budget 70GiB               Fail if any rank's peak is above 70 GiB
  stormlog-peak diff main.pickle pr.pickle          Show what a change did to the peak
  stormlog-peak leaks snapshot.pickle               Find what grows from step to step

Exit codes: 0 done, 1 an output could not be written, 2 wrong usage, 4 over budget or predicted not to fit, \
5 invalid input.";

const RUN_EXAMPLES: &str = "\
Examples:
  stormlog-peak run train.py --batch 32
  stormlog-peak run --gpu a100-80gb -o peak.html train.py
  stormlog-peak run --steps 5 --snapshot dumps/ torchrun --nproc-per-node 8 train.py

Options for stormlog-peak go before COMMAND; everything after that goes to the program. A script is run by the \
python on your PATH. With --gpu, that must have a CUDA build of PyTorch, but no GPU or driver is needed.

The exit code is 4 if the job is predicted not to fit. If the program fails for another reason, it is the program's \
own.";

const FIT_EXAMPLES: &str = "\
Examples:
  stormlog-peak fit --gpu h100 -- python train.py --batch {}
  stormlog-peak fit --gpu a100-40gb --multiple-of 128 -o peak.html train.py --context={}

Each trial replaces {} with a number, and predicts the program as run --gpu does. Text, Markdown and JSON give the \
answer and its trials. Every other format shows the memory at the peak of the largest value that fits.

The exit code is 4 if no value fits.";

const RUNNING: &str = "Running the program";
const WHAT: &str = "What to look at";
const SHAPE: &str = "Shaping the tree";
const NAMES: &str = "Names and sources";
const GATES: &str = "Limits, for CI";

/// Tells you which lines of a PyTorch program filled the GPU, what to change, and whether it will then fit
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true, max_term_width = 110)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A PyTorch memory snapshot or profiler trace, a directory or archive of them, a log with an out-of-memory message, or - for standard input. Files may be compressed
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    view: View,
    /// Add a table with the time and memory of each record_function range
    #[arg(long, help_heading = WHAT)]
    phases: bool,
    /// Exit with 4 if any device's peak is above SIZE (70GiB is binary; 70GB and 70G are decimal)
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = GATES)]
    pub budget: Option<u64>,
}

impl ReportArgs {
    pub fn query(&self) -> Query {
        let mut query = self.common.query(self.view.clone());
        query.phases = self.phases;
        query
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// A script, -m MODULE, or any command that starts Python, with its arguments
    #[arg(
        value_name = "COMMAND",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// Predict the memory that the program would use on this GPU. No real GPU is used, and nothing is computed
    #[arg(long, value_name = "NAME", value_parser = choices::gpu(), ignore_case = true, help_heading = RUNNING)]
    pub gpu: Option<Gpu>,
    /// How much PyTorch can reserve on that GPU [default: its memory less a typical CUDA context]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "gpu", help_heading = RUNNING)]
    pub gpu_memory: Option<u64>,
    /// Predict a distributed job of N processes by running one of its ranks [default: what a torchrun command says]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), requires = "gpu", help_heading = RUNNING)]
    pub world_size: Option<u32>,
    /// Which rank of the job to predict, such as a pipeline's stage [default: 0]
    #[arg(long, value_name = "R", requires = "gpu", help_heading = RUNNING)]
    pub rank: Option<u32>,
    /// End a predicted run that makes no progress for this long; 0 waits for ever [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "gpu", help_heading = RUNNING)]
    pub patience: Option<u32>,
    /// Let a predicted run change your files. The weights and results that it saves are meaningless
    #[arg(long, requires = "gpu", help_heading = RUNNING)]
    pub allow_writes: bool,
    /// Stop after N optimizer steps [default: 3 with --gpu, else all]
    #[arg(long, value_name = "N|all", value_parser = steps, help_heading = RUNNING)]
    pub steps: Option<Steps>,
    /// Where to keep the recording: a file, or a folder for several processes [default: a new temporary folder]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = RUNNING)]
    pub snapshot: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
#[command(mut_arg("gpu", |gpu| gpu.required(true).help("The GPU that the program must fit. No real GPU is used")))]
#[command(mut_arg("steps", |steps| steps.help("Stop each trial after N optimizer steps [default: 3]")))]
#[command(mut_arg("command", |command| command.help("The program and its arguments, with {} where the value goes")))]
#[command(mut_arg("snapshot", |path| path.help("Where to keep the recording of the best value [default: a new temporary folder]")))]
pub struct FitArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Try only multiples of N
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..), help_heading = RUNNING)]
    pub multiple_of: u32,
}

#[derive(Clone, Copy)]
pub enum Steps {
    Count(u64),
    All,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an unchanged program and report its GPU memory: measured, or with --gpu predicted
    #[command(after_help = RUN_EXAMPLES, arg_required_else_help = true)]
    Run(RunArgs),
    /// Find the largest batch size, or other whole number, that is predicted to fit a GPU
    #[command(after_help = FIT_EXAMPLES, arg_required_else_help = true)]
    Fit(FitArgs),
    /// Show what changed at the peak between two recordings
    Diff {
        /// The baseline: a snapshot, a trace, a saved state or a directory
        before: PathBuf,
        /// The recording to compare with the baseline
        after: PathBuf,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        view: View,
        /// Exit with 4 if any device's peak grows by more than a size (512MiB) or a share (5%)
        #[arg(long, value_name = "SIZE|N%", value_parser = allowance, help_heading = GATES)]
        max_increase: Option<Allowance>,
        /// Exit with 4 if any device's peak in AFTER is above SIZE
        #[arg(long, value_name = "SIZE", value_parser = size, help_heading = GATES)]
        budget: Option<u64>,
    },
    /// Find the lines whose memory keeps growing from step to step
    Leaks {
        /// A snapshot or a trace of at least three steps
        input: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Common {
    /// Also write FILE, in the format of its extension, such as .html, .svg or .json; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    /// The format of standard output
    #[arg(long, value_parser = choices::format(), default_value = Format::default().name(), value_name = "FORMAT")]
    pub format: Format,
    /// Also write the report into DIR as text, Markdown, JSON, CSV, SVG and HTML. Several inputs get a folder each
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
    /// The device to show: N, cuda:N or cpu [default: the one that ran out of memory, else the fullest]
    #[arg(long, value_name = "N", help_heading = WHAT)]
    pub device: Option<DeviceId>,
    /// How many rows the tree and each table may have [default: what keeps the text within 50 lines]
    #[arg(long, value_name = "N", help_heading = SHAPE)]
    rows: Option<usize>,
    /// Show every row and every finding
    #[arg(long, help_heading = SHAPE)]
    full: bool,
    /// Which frames to show
    #[arg(long, value_parser = choices::frames(), default_value = Frames::default().name(), value_name = "WHICH", help_heading = SHAPE)]
    frames: Frames,
    /// Take tensor names from this cuda_tensor_attribution.json, which the Stormlog profiler writes [default: the one beside the snapshot]
    #[arg(long, value_name = "FILE", help_heading = NAMES)]
    pub tensors: Option<PathBuf>,
    /// Show whole paths, which may hold user names
    #[arg(long, help_heading = NAMES)]
    pub full_paths: bool,
    /// Show classes and source lines, taken from the .py files below DIR
    #[arg(long, value_name = "DIR", value_parser = directory, value_hint = ValueHint::DirPath, help_heading = NAMES)]
    source_root: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct View {
    /// Which of PyTorch's memory counters to explain [default: allocated]
    #[arg(long, value_parser = choices::metric(), value_name = "METRIC", help_heading = WHAT)]
    metric: Option<Metric>,
    /// The moment to show: peak, oom (the last out-of-memory), start, end or an event number
    #[arg(long, value_name = "WHEN", default_value = "peak", help_heading = WHAT)]
    at: At,
    /// Look for the peak only inside the record_function ranges that match NAME
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    within: Option<String>,
    /// What the top of the tree groups by
    #[arg(long, value_parser = choices::by(), default_value = By::default().name(), value_name = "WHAT", help_heading = SHAPE)]
    by: By,
    /// Show only memory whose stack matches this regular expression; the rest becomes one row
    #[arg(long, value_name = "RE", help_heading = SHAPE)]
    focus: Option<Pattern>,
    /// Leave out the frames that match this regular expression
    #[arg(long, value_name = "RE", help_heading = SHAPE)]
    hide: Option<Expression>,
    /// Put memory whose stack matches RE in the category NAME; repeatable
    #[arg(long, value_name = "NAME=RE", help_heading = NAMES)]
    category: Vec<CategoryRule>,
}

impl Common {
    pub fn query(&self, view: View) -> Query {
        let View {
            metric,
            at,
            within,
            by,
            focus,
            hide,
            category,
        } = view;
        let naming = Naming {
            frames: self.frames,
            full_paths: self.full_paths,
            categories: category,
            source_root: self.source_root.clone(),
        };
        Query {
            device: self.device.clone(),
            metric,
            at,
            within,
            by,
            focus,
            hide,
            phases: false,
            naming,
        }
    }

    /// For files; a terminal adds its width and colour.
    pub fn style(&self) -> Style {
        Style {
            rows: self.rows,
            full: self.full,
            source_root: self.source_root.clone(),
            tensor_index: self.tensors.clone(),
            ..Style::default()
        }
    }
}

fn size(text: &str) -> Result<u64, String> {
    let unit_start = text
        .find(|c: char| c.is_ascii_alphabetic())
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    // 1,500 GiB is no GPU's memory, so there the comma can only have been meant as a decimal point.
    let may_be_grouped = !unit.starts_with(['G', 'g', 'T', 't']);
    let number = match ungrouped(number.trim()) {
        Some(plain) if may_be_grouped || !number.contains(',') => plain,
        _ => {
            return Err(
                "a comma is not a decimal point here. Write a size such as 0.5GiB or 512MiB".into(),
            );
        }
    };
    let size = format!("{number}{unit}").parse::<bytesize::ByteSize>();
    size.map(|size| size.0)
        .or(Err("expected a size such as 70GiB or 512MB".into()))
}

fn allowance(text: &str) -> Result<Allowance, String> {
    match text
        .strip_suffix('%')
        .map(|percent| percent.trim().parse::<f64>())
    {
        Some(Ok(percent)) if percent.is_finite() && percent >= 0.0 => {
            Ok(Allowance::Percent(percent))
        }
        Some(_) => Err("expected a share such as 5%".into()),
        None => size(text).map(Allowance::Bytes),
    }
}

fn steps(text: &str) -> Result<Steps, &'static str> {
    match text.parse() {
        Ok(count @ 1..) => Ok(Steps::Count(count)),
        _ if text == "all" => Ok(Steps::All),
        _ => Err("expected a number of steps from 1 on, or all"),
    }
}

fn directory(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text))
        .filter(|path| path.is_dir())
        .ok_or("no such directory")
}
