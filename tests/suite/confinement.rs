//! A predicted run changes none of the user's files, under either means of protection.
//!
//! The programs are shell scripts, which record nothing, so a test reads what they print.
//! Everything that they try to destroy was made by the test.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use landlock::{ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
use tempfile::TempDir;

use crate::support::{BINARY, Run};

const AS_NOBODY: [&str; 4] = [
    "setpriv",
    "--reuid=65534",
    "--regid=65534",
    "--clear-groups",
];

/// The limits hold only inside the new user namespace, and leave Landlock as the only means.
const WITHOUT_NAMESPACES: [&str; 6] = [
    "unshare",
    "-Ur",
    "sh",
    "-c",
    "echo 0 > /proc/sys/user/max_user_namespaces && \
     echo 0 > /proc/sys/user/max_mnt_namespaces && exec \"$@\"",
    "sh",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Means {
    Overlay,
    Landlock,
    Neither,
}

/// One way to start the binary, and the means that it should find there.
#[derive(Debug)]
struct Setting {
    prefix: Vec<&'static str>,
    means: Means,
}

/// The user of the tests and, if that is root, an ordinary one; each with namespaces and without.
fn settings() -> Vec<Setting> {
    let mut users = vec![vec!["env"]];
    if succeeds(&AS_NOBODY, &["true"]) {
        users.push(AS_NOBODY.to_vec());
    }
    let mut prefixes = users.clone();
    for user in users {
        let prefix = [&user[..], &WITHOUT_NAMESPACES].concat();
        if succeeds(&prefix, &["true"]) {
            prefixes.push(prefix);
        }
    }
    let setting = |prefix: Vec<_>| Setting {
        means: means_under(&prefix),
        prefix,
    };
    prefixes.into_iter().map(setting).collect()
}

fn succeeds(prefix: &[&str], arguments: &[&str]) -> bool {
    let mut command = Command::new(prefix[0]);
    let output = command.args(&prefix[1..]).args(arguments).output();
    output.is_ok_and(|output| output.status.success())
}

/// Asks the system, without the code under test.
fn means_under(prefix: &[&str]) -> Means {
    let script = "mount -t tmpfs none \"$0\" && cd \"$0\" && mkdir l u w && \
                  mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none l";
    let folder = TempDir::new().unwrap();
    let folder = folder.path().to_str().unwrap();
    let can_overlay = |flags| succeeds(prefix, &["unshare", flags, "sh", "-c", script, folder]);
    let landlock = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V3));
    if can_overlay("-m") || can_overlay("-Urm") {
        Means::Overlay
    } else if landlock.is_ok() {
        Means::Landlock
    } else {
        Means::Neither
    }
}

/// A user's files: a project, a home, a temporary folder and results that are kept elsewhere.
struct Files<'a> {
    setting: &'a Setting,
    top: TempDir,
}

impl<'a> Files<'a> {
    fn new(setting: &'a Setting) -> Self {
        // A comma is special in a mount's options, and a backslash in the table of mounts.
        let top = TempDir::with_prefix_in("a,b\\c", "/tmp").unwrap();
        let files = Self { setting, top };
        for folder in ["project/runs", "home", "results", "tmp"] {
            fs::create_dir_all(files.path(folder)).unwrap();
        }
        for folder in ["project", "project/runs", "home", "results", "tmp"] {
            fs::write(files.path(folder).join("best.pt"), "weights\n").unwrap();
        }
        fs::write(files.path("project/train.log"), "epoch 1\n").unwrap();
        symlink("../results", files.path("project/linked")).unwrap();
        if setting.prefix.starts_with(&AS_NOBODY) {
            let top = files.top.path().to_str().unwrap();
            assert!(succeeds(&["chown", "-hR", "65534:65534"], &[top]));
        }
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    /// Every entry with its mode and contents.
    fn state(&self) -> BTreeMap<PathBuf, (u32, Option<String>)> {
        let mut state = BTreeMap::new();
        for entry in walkdir::WalkDir::new(self.top.path()) {
            let entry = entry.unwrap();
            let mode = entry.path().symlink_metadata().unwrap().mode();
            let contents = fs::read_to_string(entry.path()).ok();
            state.insert(entry.into_path(), (mode, contents));
        }
        state
    }

    /// Starts `arguments` in the project. Standard input is the binary, so that [`PREDICT`] finds
    /// it even for a user who cannot enter the build folder.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.setting.prefix[0]);
        command.args(&self.setting.prefix[1..]).args(arguments);
        command.current_dir(self.path("project")).env_clear();
        command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        command.env("HOME", self.path("home"));
        command.env("TMPDIR", self.path("tmp"));
        command.env("TOP", self.top.path());
        command.stdin(fs::File::open(BINARY).unwrap());
        command
    }

    fn predict(&self, script: &str) -> Command {
        self.command(&[&PREDICT[..], &["sh", "-c", script]].concat())
    }

    /// Runs the command, and checks that it prints `expected`, or is refused where it must be.
    #[track_caller]
    fn check(&self, command: Command, expected: &str) {
        let run = finish(command);
        let context = format!("{:?}\n{}", self.setting, run.error);
        if self.setting.means == Means::Neither {
            assert!(run.error.contains("--allow-writes"), "{context}");
            assert_eq!(run.exits(2).text(), "");
        } else {
            assert_eq!(run.text(), expected, "{context}");
        }
    }

    /// The same, and no file has changed, appeared or gone.
    #[track_caller]
    fn check_harmless(&self, script: &str, expected: &str) {
        let before = self.state();
        self.check(self.predict(script), expected);
        assert_eq!(self.state(), before, "{:?}", self.setting);
    }
}

const PREDICT: [&str; 5] = ["/proc/self/fd/0", "run", "--gpu", "h100", "--"];

fn finish(mut command: Command) -> Run {
    let output = command.output().unwrap();
    Run {
        code: output.status.code(),
        bytes: output.stdout,
        error: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[test]
fn no_file_is_changed_replaced_or_deleted() {
    let attempts = [
        "echo zeros > \"$file\"",
        "echo zeros >> \"$file\"",
        "truncate -s 0 \"$file\"",
        "echo zeros > \"$file.new\"; mv -f \"$file.new\" \"$file\"",
        "ln \"$file\" hard && echo zeros > hard; rm -f hard",
        "mv \"$file\" \"$file.old\"",
        "rm -f \"$file\"",
    ];
    for setting in settings() {
        for attempt in attempts {
            let script = format!(
                "for folder in . runs linked ../results \"$HOME\" \
                     \"$TOP/project\" \"$TOP/home\" \"$TOP/results\" \"$TOP/tmp\"; do
                     file=\"$folder/best.pt\"; ({attempt})
                 done; echo tried"
            );
            Files::new(&setting).check_harmless(&script, "tried\n");
        }
    }
}

#[test]
fn logs_folders_and_checkpoints_work_and_are_thrown_away() {
    let script = "set -e
        echo 'epoch 2' >> train.log; cat train.log
        mkdir -p out/1 runs/2; echo new > out/1/last.pt; cat out/1/last.pt
        echo zeros > runs/best.pt; cat runs/best.pt
        rm -r runs; mkdir runs; ls runs
        cat ../results/best.pt linked/best.pt
        mkdir -p ~/.cache/tool; mktemp > /dev/null; echo done";
    for setting in settings() {
        let expected = "epoch 1\nepoch 2\nnew\nzeros\nweights\nweights\ndone\n";
        Files::new(&setting).check_harmless(script, expected);
    }
}

#[test]
fn only_an_overlay_lets_a_write_by_absolute_path_succeed() {
    let script = "echo zeros > \"$TOP/results/best.pt\"; cat \"$TOP/results/best.pt\"";
    for setting in settings() {
        let expected = match setting.means {
            Means::Overlay => "zeros\n",
            _ => "weights\n",
        };
        Files::new(&setting).check_harmless(script, expected);
    }
}

#[test]
fn a_checkpoint_too_large_to_copy_is_safe_too() {
    for setting in settings() {
        let files = Files::new(&setting);
        let path = files.path("project/best.pt");
        let size = 1 << 30;
        let sparse = fs::File::options().write(true).open(&path).unwrap();
        sparse.set_len(size).unwrap();
        files.check(
            files.predict("head -c 8 best.pt; echo zeros > best.pt; rm best.pt"),
            "weights\n",
        );
        assert_eq!(fs::metadata(path).unwrap().len(), size, "{setting:?}");
    }
}

#[test]
fn downloaded_models_last_and_compiled_code_does_not() {
    let script = "for folder in \"$HF_HOME/hub\" ~/.cache/torch/hub \
            \"${TRITON_CACHE_DIR:-$HOME/.triton/cache}\"; do
        mkdir -p \"$folder\" && echo saved > \"$folder/file\" && cat \"$folder/file\"; done";
    for setting in settings() {
        let files = Files::new(&setting);
        let mut command = files.predict(script);
        command.env("HF_HOME", files.path("results/hf"));
        files.check(command, "saved\nsaved\nsaved\n");
        for model in ["results/hf/hub/file", "home/.cache/torch/hub/file"] {
            let has_run = setting.means != Means::Neither;
            assert_eq!(files.path(model).exists(), has_run, "{setting:?}");
        }
        assert!(!files.path("home/.triton").exists(), "{setting:?}");
    }
}

#[test]
fn a_run_that_ends_leaves_the_model_cache_to_another_that_uses_it() {
    // Each tells on its output that it has started, and goes on when its error stream is closed.
    let script = "echo; read _ <&2; echo saved > ~/.cache/torch/hub/$0";
    for setting in settings().iter().filter(|s| s.means != Means::Neither) {
        let files = Files::new(setting);
        let start = |name| {
            let (reader, writer) = std::io::pipe().unwrap();
            let mut command = files.predict(script);
            let mut child = command
                .arg(name)
                .stderr(reader)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            (child, writer)
        };
        // The first makes the cache, and fails to write into it, since its name is a folder's.
        for (mut child, writer) in [start("."), start("model")] {
            drop(writer);
            child.wait().unwrap();
        }
        assert!(
            files.path("home/.cache/torch/hub/model").exists(),
            "{setting:?}"
        );
    }
}

#[test]
fn a_model_cache_that_holds_the_project_is_protected() {
    for setting in settings() {
        let files = Files::new(&setting);
        let before = files.state();
        let mut command = files.predict("rm -f \"$TOP/project/best.pt\"; echo tried");
        command.env("HF_HUB_CACHE", ".");
        files.check(command, "tried\n");
        assert_eq!(files.state(), before, "{setting:?}");
    }
}

#[test]
fn devices_shared_memory_and_folder_modes_are_as_usual() {
    let script = "set -e
        head -c 3 /dev/zero | wc -c; echo lost > /dev/null
        shared=$(mktemp -p /dev/shm); echo batch > $shared; cat $shared; rm $shared
        test -e /proc/self/status; test -d /sys/devices; stat -c %a /tmp";
    let mode = fs::metadata("/tmp").unwrap().mode() & 0o7777;
    for setting in settings() {
        Files::new(&setting).check_harmless(script, &format!("3\nbatch\n{mode:o}\n"));
    }
}

#[test]
fn a_disk_mounted_inside_the_project_is_protected_and_seems_writable() {
    // Without capabilities the binary must make a user namespace, where the mount is locked.
    let outer = "mount -t tmpfs -o nosuid,nodev none runs && echo weights > runs/best.pt
        setpriv --bounding-set=-sys_admin \"$@\"; cat runs/best.pt; ls runs";
    let script = "echo zeros > runs/best.pt; cat runs/best.pt; echo new > runs/last.pt
        echo 'epoch 2' >> train.log; cat train.log; mkdir out && echo made";
    for setting in settings() {
        let files = Files::new(&setting);
        if !succeeds(&setting.prefix, &["unshare", "-Urm", "true"]) {
            files.check_harmless("echo ran", "ran\n");
            continue;
        }
        let before = files.state();
        let start = ["unshare", "-Urm", "sh", "-c", outer, "sh"];
        let command = files.command(&[&start[..], &PREDICT, &["sh", "-c", script]].concat());
        files.check(command, "zeros\nepoch 1\nepoch 2\nmade\nweights\nbest.pt\n");
        assert_eq!(files.state(), before, "{setting:?}");
    }
}

#[test]
fn a_project_below_a_folder_of_another_owner_seems_writable() {
    for setting in settings() {
        let files = Files::new(&setting);
        if setting.prefix.starts_with(&AS_NOBODY) {
            share_with_everyone(files.top.path());
            share_with_everyone(&files.path("project/runs"));
            share_with_everyone(&files.path("project/train.log"));
        }
        let script = "echo new > runs/last.pt && echo 2 >> train.log && cat runs/last.pt train.log";
        files.check_harmless(script, "new\nepoch 1\n2\n");
    }
}

fn share_with_everyone(path: &Path) {
    let path = path.to_str().unwrap();
    assert!(succeeds(&["chown", "0:0"], &[path]));
    assert!(succeeds(&["chmod", "a+rwX"], &[path]));
}

#[test]
fn the_exit_code_passes_through_and_a_program_that_cannot_start_is_named() {
    for setting in settings() {
        let files = Files::new(&setting);
        let failing = finish(files.predict("exit 42"));
        let script = files.path("project/orphan");
        fs::write(&script, "#!/no/such/shell\n").unwrap();
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        let missing = finish(files.command(&[&PREDICT[..], &["./orphan"]].concat()));
        if setting.means == Means::Neither {
            failing.exits(2);
        } else {
            failing.exits(42);
            assert!(missing.exits(127).error.contains("orphan"));
        }
    }
}

#[test]
fn trackers_are_switched_off_whatever_the_user_has_set() {
    let setting = &settings()[0];
    let files = Files::new(setting);
    let mut command = files.predict("echo $WANDB_MODE $MLFLOW_TRACKING_URI $MLFLOW_RUN_ID");
    command
        .env("WANDB_MODE", "online")
        .env("MLFLOW_RUN_ID", "7");
    command.env("MLFLOW_TRACKING_URI", "databricks");
    files.check(command, "disabled stormlog-peak-mlruns\n");
}

/// A thread under Landlock may mount nothing, and the kernel allows it only 16 restrictions.
fn use_up_landlock() {
    for _ in 0..16 {
        let ruleset = Ruleset::default().handle_access(AccessFs::MakeBlock);
        let _ = ruleset.unwrap().create().unwrap().restrict_self();
    }
}

#[test]
fn with_neither_means_only_allow_writes_starts_the_program() {
    let setting = Setting {
        prefix: vec!["env"],
        means: Means::Neither,
    };
    let files = Files::new(&setting);
    let script = "echo zeros > best.pt; echo ran";
    let allowed = [&PREDICT[..4], &["--allow-writes", "--", "sh", "-c", script]].concat();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            use_up_landlock();
            if means_under(&setting.prefix) == Means::Overlay {
                // This kernel has no Landlock with which to take the overlay away.
                assert_eq!(finish(files.predict(script)).text(), "ran\n");
                return;
            }
            files.check_harmless(script, "");
            assert_eq!(finish(files.command(&allowed)).text(), "ran\n");
            let saved = fs::read_to_string(files.path("project/best.pt"));
            assert_eq!(saved.unwrap(), "zeros\n");
        });
    });
}
