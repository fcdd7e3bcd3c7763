//! Files, pipes, terminals and exit codes.

use serde_json::json;

use crate::assert_has;
use crate::support::packing::torch_save;
use crate::support::{Folder, Run, command, example, fixture, pickle, run};

fn folder() -> Folder {
    Folder::with(&[("s.pickle", &example())])
}

#[test]
fn each_output_has_the_format_that_its_extension_names() {
    let folder = folder();
    let formats = [
        ("p.txt", "text"),
        ("p.MD", "markdown"),
        ("p.svg", "svg"),
        ("p.html", "html"),
        ("p.preview.html", "preview"),
        ("p.gv", "dot"),
    ];
    let arguments: Vec<&str> = formats
        .iter()
        .flat_map(|(name, _)| ["-o", name])
        .chain(["s.pickle", "--out-dir", "set"])
        .collect();
    assert_has!(folder.run(&arguments).exits(0).text(), "Peak allocated");
    for (name, format) in formats.into_iter().chain([("set/peak.csv", "csv")]) {
        assert!(
            folder.read(name) == folder.run(&["s.pickle", "--format", format]).bytes,
            "{name}"
        );
    }
}

#[test]
fn questions_that_the_file_cannot_answer_are_usage_errors() {
    let cases: [(&[&str], &str); 7] = [
        (&["--device", "3"], "Devices with memory: 0"),
        (&["--at", "99999"], "no event 99,999"),
        (&["--at", "soon"], "peak, oom, start, end"),
        (
            &["--at", "end", "--within", "forward"],
            "cannot be combined",
        ),
        (&["--focus", "("], "regex"),
        (&["--category", "nameless"], "NAME=REGEX"),
        (&["-o", "p.png"], "no format has this extension"),
    ];
    for (arguments, message) in cases {
        assert_has!(
            folder()
                .run(&[&["s.pickle"], arguments].concat())
                .exits(2)
                .error,
            message
        );
    }
    assert_has!(
        folder()
            .run(&["leaks", "s.pickle", "--format", "csv"])
            .exits(2)
            .error,
        "`leaks` writes text"
    );
}

#[cfg(unix)]
#[test]
fn no_input_and_no_other_snapshot_is_ever_replaced() {
    let folder = folder();
    folder.write("old.pickle", b"(dp0\n.");
    folder.write("cuda_tensor_attribution.json", b"{}");
    folder
        .shell("ln s.pickle hard.json; ln -s s.pickle soft.svg; cp s.pickle other.pickle")
        .exits(0);
    for output in [
        "s.pickle",
        "./hard.json",
        "soft.svg",
        "other.pickle",
        "old.pickle",
        "cuda_tensor_attribution.json",
    ] {
        assert_has!(
            folder.run(&["s.pickle", "-o", output]).exits(2).error,
            "would be lost"
        );
    }
    folder
        .shell("stormlog-peak - -o s.pickle < s.pickle")
        .exits(2);
    assert!(folder.read("s.pickle") == example() && folder.read("other.pickle") == example());
}

#[test]
fn a_pickle_is_replaced_only_if_it_is_one_of_our_saved_states() {
    let (plain, state) = (example(), run(&example(), &["--format", "pickle"]).bytes);
    let in_list = |pickle: &[u8]| [b"\x80\x03](", &pickle[2..pickle.len() - 1], b"e."].concat();
    let results = pickle(&json!({"loss": [0.5, 0.25]}));
    let theirs = [
        in_list(&plain),
        in_list(&state),
        [&state[..], &plain].concat(),
        [&state[..], &results].concat(),
        torch_save(&results),
        pickle(&json!([])),
        pickle(&json!({"segments": [], "device_traces": [[]]})),
        b"\x80\x04\x8c\x08__main__\x8c\x03Run\x93)\x81.".to_vec(),
        results.clone(),
        b"encrypted".to_vec(),
    ];
    let folder = folder();
    for bytes in theirs {
        folder.write("x.pickle", &bytes);
        assert_has!(
            folder.run(&["s.pickle", "-o", "x.pickle"]).exits(2).error,
            "would be lost"
        );
        assert!(folder.read("x.pickle") == bytes);
    }
    folder.write("out/peak.json", &results);
    folder.run(&["s.pickle", "--out-dir", "out"]).exits(2);
    assert!(folder.read("out/peak.json") == results);

    let of_nothing = run(&pickle(&json!([])), &["--format", "pickle"]).bytes;
    for ours in [
        of_nothing,
        std::fs::read(fixture("saved/version-1.pickle")).unwrap(),
        Vec::new(),
    ] {
        folder.write("x.pickle", &ours);
        folder.run(&["s.pickle", "-o", "x.pickle"]).exits(0);
        assert!(folder.read("x.pickle") == state);
    }
}

#[cfg(unix)]
#[test]
fn a_read_only_file_is_left_alone() {
    let folder = folder();
    let run = folder
        .shell("echo kept > p.svg; chmod 444 p.svg; stormlog-peak s.pickle -o p.svg")
        .exits(1);
    assert_has!(run.error, "p.svg: cannot be written: it is read-only");
    assert_eq!(folder.text("p.svg"), "kept\n");
}

/// Root may give the file to any owner, and anyone else to one of their groups.
#[cfg(target_os = "linux")]
#[test]
fn a_replaced_file_keeps_its_owner() {
    let script = "echo > p.svg; chown 4321:8765 p.svg || chgrp $(id -G | tr ' ' '\\n' | tail -1) p.svg
        stat -c %u:%g p.svg; stormlog-peak s.pickle -o p.svg > /dev/null; grep -q '<svg' p.svg; stat -c %u:%g p.svg";
    let owners = folder().shell(script).exits(0).text();
    assert_eq!(owners.lines().next(), owners.lines().nth(1));
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_earlier_file_and_nothing_else() {
    let folder = Folder::with(&[("s.pickle", &example()), ("p.html", b"earlier")]);
    // A limit on file size fails a write as a full disk does.
    let run = folder
        .shell("trap '' XFSZ; ulimit -f 8; stormlog-peak s.pickle -o p.html -o nowhere/p.svg")
        .exits(1);
    assert_has!(run.error, "p.html: cannot be written");
    assert_has!(run.text(), "Peak allocated");
    assert_eq!(
        (folder.text("p.html"), folder.names()),
        ("earlier".into(), vec!["p.html".into(), "s.pickle".into()])
    );
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_the_earlier_file_and_nothing_else() {
    let folder = Folder::with(&[("s.pickle", &example()), ("p.html", b"earlier")]);
    // Written often enough to be caught half way.
    let outputs = "-o p.html ".repeat(5000);
    let script = format!(
        "stormlog-peak s.pickle {outputs} & until compgen -G '.stormlog-peak-*'; do :; done; kill -TERM $!; wait $!"
    );
    folder.shell(&script).exits(130);
    assert_eq!(folder.names(), ["p.html", "s.pickle"]);
    let left = folder.text("p.html");
    assert!(left == "earlier" || left.ends_with("</html>\n"));
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_mode_and_its_link() {
    let script = "umask 022; echo > real.svg; chmod 600 real.svg; ln -s real.svg link.svg
        stormlog-peak s.pickle -o link.svg -o new.svg > /dev/null; test -L link.svg; grep -q '<svg' real.svg; ls -l new.svg real.svg | cut -c1-10";
    assert_eq!(
        folder().shell(script).exits(0).text(),
        "-rw-r--r--\n-rw-------\n"
    );
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    for format in ["text", "json", "csv", "svg", "html", "pickle"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let folder = folder();
        let output = command(&["--format", format])
            .arg(folder.path("s.pickle"))
            .stdout(writer)
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{format}: {output:?}"
        );
    }
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let coloured = |variables: &[(&str, &str)]| {
        let mut command = command(&["-"]);
        command.envs(variables.iter().copied());
        Run::of(command, &example()).text().contains('\x1b')
    };
    assert!(
        !coloured(&[])
            && coloured(&[("CLICOLOR_FORCE", "1")])
            && !coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")])
    );
    assert!(run(&example(), &[]).error.is_empty());
}

#[test]
fn help_and_completions_name_the_options() {
    assert_has!(folder().run(&["--help"]).exits(0).text(), "Examples:");
    assert_has!(
        folder().run(&["completions", "bash"]).exits(0).text(),
        "--max-increase"
    );
}
