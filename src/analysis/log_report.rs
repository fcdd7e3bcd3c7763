//! Everything that the main command says about error messages, ready for any format.

use super::Query;
use super::oom::{self, Account, Advice, Verdict};
use crate::attribute::{CallPath, Naming, path_of_traceback};
use crate::model::{
    Backend, Cause, DeviceId, Gpu, Log, LoggedMessage, Message, MessageKind, Role, Text,
    gpus_of_size,
};

/// Where notebooks put the code of their cells.
const CELL_FILES: [&str; 2] = ["ipykernel_", "ipython-input-"];

pub struct LogReport {
    pub files: Vec<LogFile>,
    /// Of other inputs that are text, and hold no message.
    pub without_message: usize,
    /// The names of inputs that could not be read.
    pub unreadable: Vec<Text>,
}

pub struct LogFile {
    pub path: Text,
    /// In the order of their last appearance.
    pub failures: Vec<LoggedOom>,
    /// How many earlier messages are not among them.
    pub dropped: u64,
    pub is_cut_short: bool,
}

/// One distinct message, and what follows from it.
pub struct LoggedOom {
    pub message: Message,
    pub device: Option<DeviceId>,
    pub rank: Option<u32>,
    pub times: u64,
    pub account: Option<Account>,
    pub cause: Cause,
    pub verdict: Verdict,
    pub advice: Advice,
    /// `None` without a traceback.
    pub path: Option<CallPath>,
}

impl LogFile {
    pub fn new(path: Text, log: Log, query: &Query) -> Self {
        let is_wanted = |oom: &LoggedOom| match &oom.device {
            Some(device) => query.allows(device),
            None => query.device.is_none(),
        };
        let failures = log
            .messages
            .into_iter()
            .map(|logged| LoggedOom::new(logged, &query.naming));
        Self {
            path,
            failures: failures.filter(is_wanted).collect(),
            dropped: log.dropped,
            is_cut_short: log.is_cut_short,
        }
    }
}

impl LogReport {
    pub fn failures(&self) -> impl Iterator<Item = (&LogFile, &LoggedOom)> {
        self.files
            .iter()
            .flat_map(|file| file.failures.iter().map(move |oom| (file, oom)))
    }

    /// The last failure that accounts for its device, or else the last. A program may survive the earlier ones,
    /// and a failure without figures is often only the consequence of one with them.
    pub fn shown(&self) -> Option<(&LogFile, &LoggedOom)> {
        self.failures().max_by_key(|(_, oom)| oom.account.is_some())
    }
}

impl LoggedOom {
    fn new(logged: LoggedMessage, naming: &Naming) -> Self {
        let LoggedMessage {
            message,
            rank,
            traceback,
            times,
        } = logged;
        let account = Account::of(&message);
        let judgement = oom::judge_message(&message, account.as_ref());
        let path = path_of_traceback(&traceback, naming);
        Self {
            device: match message.kind {
                MessageKind::Host => Some(DeviceId::Cpu),
                MessageKind::Mps => Some(DeviceId::Named("mps".into(), 0)),
                _ => message.device.map(DeviceId::Index),
            },
            message,
            rank,
            times,
            account,
            cause: judgement.cause,
            verdict: judgement.verdict,
            advice: judgement.advice,
            // A path without any code is one bracketed row that says so.
            path: Some(path).filter(|path| path.site().role != Role::Group),
        }
    }

    /// The name of the file that was run, if the traceback starts in one.
    pub fn script(&self) -> Option<Text> {
        let first = self.path.as_ref()?.steps().next()?;
        let source = first.source.as_deref()?;
        let is_script = first.role == Role::User
            && first.name == "<module>"
            && source.ends_with(".py")
            && !source.contains("-packages")
            && !CELL_FILES.iter().any(|cell| source.contains(cell));
        // The label's own name may be numbered, to tell it from another file's.
        let name = source.rsplit(['/', '\\']).next()?;
        Some(Text::name(name)).filter(|_| is_script)
    }

    /// Those that the stand-in can play and that have about the device's memory, nearest first.
    pub fn similar_gpus(&self) -> Vec<&'static Gpu> {
        match self.message.total {
            Some(total) if self.message.backend == Backend::Cuda => gpus_of_size(total.bytes),
            _ => Vec::new(),
        }
    }
}
