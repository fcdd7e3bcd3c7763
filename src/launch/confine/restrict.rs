//! Landlock: the kernel refuses every write outside a few folders.

use std::path::Path;
use std::{env, io};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};

use super::error::{FailedStep, Step};
use super::helper::Plan;
use super::mounts::SHARED_MEMORY;

/// The first version that can refuse to truncate a file. It came with Linux 6.2.
const NEEDED: ABI = ABI::V3;

/// Restricts this process and its children, for good.
pub fn enter(plan: &Plan) -> Result<(), FailedStep> {
    if env::current_dir().is_ok_and(|working| working.starts_with(SHARED_MEMORY)) {
        let cause = io::Error::other("data loaders need to write there");
        return Err(cause).step("protecting a working directory in /dev/shm");
    }
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(NEEDED))
        .map_err(|_| io::Error::other("it needs Linux 6.2 or later, with Landlock switched on"))
        .step("asking for Landlock")?;
    apply(ruleset, plan)
        .map_err(io::Error::other)
        .step("applying Landlock's rules")
}

fn apply(ruleset: Ruleset, plan: &Plan) -> Result<(), RulesetError> {
    let everything = AccessFs::from_write(NEEDED);
    let contents = AccessFs::WriteFile | AccessFs::Truncate;
    // `echo > /dev/stderr` opens anew the file that the user sent the stream to.
    let streams = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
    let redirected = streams.into_iter().filter(|stream| is_named_file(stream));
    ruleset
        .create()?
        .add_rules(path_beneath_rules(&plan.writable, everything))?
        .add_rules(path_beneath_rules([&plan.scratch], everything))?
        .add_rules(path_beneath_rules([SHARED_MEMORY], everything))?
        .add_rules(path_beneath_rules(["/dev", "/proc"], contents))?
        .add_rules(path_beneath_rules(redirected, contents))?
        .restrict_self()?;
    Ok(())
}

/// Landlock takes no rule for a pipe or for a file that lives only in memory.
fn is_named_file(stream: &Path) -> bool {
    stream.canonicalize().is_ok_and(|path| path.is_file())
}
