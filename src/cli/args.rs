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
  stormlog-peak run --gpu a100-80gb train.py             whether it fits, with no GPU and no edit
  stormlog-peak run train.py --batch 32                  record it on this machine's GPU
  stormlog-peak fit --gpu h100 train.py --batch {}       the largest batch that fits
  stormlog-peak job.log                                  what \"CUDA out of memory\" in a log means
  stormlog-peak snapshot.pickle                          what filled the GPU
  stormlog-peak snapshot.pickle -o peak.svg -o peak.html also a flamegraph and a report
  stormlog-peak snapshot.pickle --metric reserved        why nvidia-smi shows more
  stormlog-peak dumps/ --budget 70GiB                    every rank of a job, with a gate
  stormlog-peak diff main.pickle pr.pickle               what a change did to the peak
  stormlog-peak leaks snapshot.pickle                    what grows from step to step

Exit codes: 0 done, 1 other failure, 2 usage, 4 budget exceeded, 5 invalid input.";

const RUN_EXAMPLES: &str = "\
Examples:
  stormlog-peak run train.py --batch 32
  stormlog-peak run --gpu a100-80gb -o peak.html train.py
  stormlog-peak run --steps 5 --snapshot dumps/ torchrun --nproc-per-node 8 train.py

Our options go before the command. It exits with 4 if the job is predicted not to fit, and else with the program's \
own code if that fails.";

const FIT_EXAMPLES: &str = "\
Examples:
  stormlog-peak fit --gpu h100 -- python train.py --batch {}
  stormlog-peak fit --gpu a100-40gb --multiple-of 128 -o peak.html train.py --context={}

Text, Markdown and JSON give the answer and its trials. Every other format shows the peak at the best value. It exits \
with 4 if no value fits.";

const RUNNING: &str = "Running the program";
const WHAT: &str = "What to look at";
const SHAPE: &str = "Shaping the tree";
const NAMES: &str = "Names and sources";
const GATES: &str = "Gates";

/// Shows what filled the GPU: the exact peak of a PyTorch memory snapshot as a call tree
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
    /// Snapshots or profiler traces (compressed too), directories or archives of them, a log with an out-of-memory message, or - for standard input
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
    /// Add a table of annotations: count, wall time, peak, net change and idle bytes
    #[arg(long, help_heading = WHAT)]
    phases: bool,
    /// Exit 4 if any peak is above SIZE (70GiB is binary; 70GB and 70G are decimal)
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
    /// Predict the run on a stand-in for this GPU, so that none is needed
    #[arg(long, value_name = "NAME", value_parser = choices::gpu(), ignore_case = true, help_heading = RUNNING)]
    pub gpu: Option<Gpu>,
    /// What PyTorch can reserve on that GPU [default: its memory less a typical context]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "gpu", help_heading = RUNNING)]
    pub gpu_memory: Option<u64>,
    /// Predict one rank of a job of N processes, alone [default: what a torchrun command says]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), requires = "gpu", help_heading = RUNNING)]
    pub world_size: Option<u32>,
    /// Which rank of the job to predict, such as a pipeline's stage [default: 0]
    #[arg(long, value_name = "R", requires = "gpu", help_heading = RUNNING)]
    pub rank: Option<u32>,
    /// End a predicted run that makes no progress for this long; 0 waits for ever [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "gpu", help_heading = RUNNING)]
    pub patience: Option<u32>,
    /// Let a predicted run change files. Whatever it saves is meaningless
    #[arg(long, requires = "gpu", help_heading = RUNNING)]
    pub allow_writes: bool,
    /// Stop after N optimizer steps [default: 3 with --gpu, else all]
    #[arg(long, value_name = "N|all", value_parser = steps, help_heading = RUNNING)]
    pub steps: Option<Steps>,
    /// Where to keep the recording: a file, or a folder for several processes [default: a fresh folder]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = RUNNING)]
    pub snapshot: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
#[command(mut_arg("gpu", |gpu| gpu.required(true)))]
#[command(mut_arg("command", |command| command.help("The program and its arguments, with {} where the value goes")))]
#[command(mut_arg("snapshot", |path| path.help("Where to keep the recording of the best value [default: a fresh folder]")))]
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
    /// Record a program with no change to it, on a GPU or without one, and report on that
    #[command(after_help = RUN_EXAMPLES, arg_required_else_help = true)]
    Run(RunArgs),
    /// The largest batch size, or other whole number, that is predicted to fit a GPU
    #[command(after_help = FIT_EXAMPLES, arg_required_else_help = true)]
    Fit(FitArgs),
    /// What changed at the peak between two runs
    Diff {
        /// The baseline: a snapshot, a trace, a saved state or a directory
        before: PathBuf,
        /// The run to compare with it
        after: PathBuf,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        view: View,
        /// Exit 4 if any peak grows by more than a size (512MiB) or a share (5%)
        #[arg(long, value_name = "SIZE|N%", value_parser = allowance, help_heading = GATES)]
        max_increase: Option<Allowance>,
        /// Exit 4 if any peak of AFTER is above SIZE
        #[arg(long, value_name = "SIZE", value_parser = size, help_heading = GATES)]
        budget: Option<u64>,
    },
    /// The sites whose memory keeps growing from step to step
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
    /// Also write FILE, in the format that its extension names; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    /// What goes to standard output
    #[arg(long, value_parser = choices::format(), default_value = Format::default().name(), value_name = "FORMAT")]
    pub format: Format,
    /// Also write text, Markdown, JSON, CSV, SVG and HTML there; a folder per input if there are several
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
    /// N, cuda:N or cpu [default: the one that ran out of memory, else the highest peak]
    #[arg(long, value_name = "N", help_heading = WHAT)]
    pub device: Option<DeviceId>,
    /// Rows of the text tree [default: what fits 50 lines]
    #[arg(long, value_name = "N", help_heading = SHAPE)]
    rows: Option<usize>,
    /// Trim nothing
    #[arg(long, help_heading = SHAPE)]
    full: bool,
    /// Which frames to show
    #[arg(long, value_parser = choices::frames(), default_value = Frames::default().name(), value_name = "WHICH", help_heading = SHAPE)]
    frames: Frames,
    /// Stormlog's tensor index [default: the one beside the snapshot]
    #[arg(long, value_name = "FILE", help_heading = NAMES)]
    pub tensors: Option<PathBuf>,
    /// Show whole paths, which may hold user names
    #[arg(long, help_heading = NAMES)]
    pub full_paths: bool,
    /// Show classes and source lines, read only from below DIR
    #[arg(long, value_name = "DIR", value_parser = directory, value_hint = ValueHint::DirPath, help_heading = NAMES)]
    source_root: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct View {
    /// The counter to break down [default: allocated]
    #[arg(long, value_parser = choices::metric(), value_name = "METRIC", help_heading = WHAT)]
    metric: Option<Metric>,
    /// peak, oom, start, end or an event number
    #[arg(long, value_name = "WHEN", default_value = "peak", help_heading = WHAT)]
    at: At,
    /// Look for the peak only inside annotations that match NAME
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    within: Option<String>,
    /// What the top of the tree groups by
    #[arg(long, value_parser = choices::by(), default_value = By::default().name(), value_name = "WHAT", help_heading = SHAPE)]
    by: By,
    /// Keep only stacks that match; shown:RE looks only at the frames that reports show
    #[arg(long, value_name = "RE", help_heading = SHAPE)]
    focus: Option<Pattern>,
    /// Drop frames that match
    #[arg(long, value_name = "RE", help_heading = SHAPE)]
    hide: Option<Expression>,
    /// Put stacks that match RE in category NAME; repeatable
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
