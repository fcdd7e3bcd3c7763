//! Files, pipes, terminals and exit codes.

use crate::assert_has;
use crate::support::{Folder, Run, command, example, run};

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
    let arguments: Vec<&str> =
        formats.iter().flat_map(|(name, _)| ["-o", name]).chain(["s.pickle", "--out-dir", "set"]).collect();
    assert_has!(folder.run(&arguments).exits(0).text(), "Peak allocated");
    for (name, format) in formats.into_iter().chain([("set/peak.csv", "csv")]) {
        assert!(folder.read(name) == folder.run(&["s.pickle", "--format", format]).bytes, "{name}");
    }
}

#[test]
fn questions_that_the_file_cannot_answer_are_usage_errors() {
    let cases: [(&[&str], &str); 7] = [
        (&["--device", "3"], "Devices with memory: 0"),
        (&["--at", "99999"], "no event 99,999"),
        (&["--at", "soon"], "peak, oom, start, end"),
        (&["--at", "end", "--within", "forward"], "cannot be combined"),
        (&["--focus", "("], "regex"),
        (&["--category", "nameless"], "NAME=REGEX"),
        (&["-o", "p.png"], "no format has this extension"),
    ];
    for (arguments, message) in cases {
        assert_has!(folder().run(&[&["s.pickle"], arguments].concat()).exits(2).error, message);
    }
    assert_has!(folder().run(&["leaks", "s.pickle", "--format", "csv"]).exits(2).error, "`leaks` writes text");
}

#[cfg(unix)]
#[test]
fn no_input_and_no_other_snapshot_is_ever_replaced() {
    let folder = folder();
    folder.write("old.pickle", b"(dp0\n.");
    folder.write("cuda_tensor_attribution.json", b"{}");
    folder.shell("ln s.pickle hard.json; ln -s s.pickle soft.svg; cp s.pickle other.pickle").exits(0);
    for output in ["s.pickle", "./hard.json", "soft.svg", "other.pickle", "old.pickle", "cuda_tensor_attribution.json"]
    {
        assert_has!(folder.run(&["s.pickle", "-o", output]).exits(2).error, "would be lost");
    }
    folder.shell("stormlog-peak - -o s.pickle < s.pickle").exits(2);
    assert!(folder.read("s.pickle") == example() && folder.read("other.pickle") == example());
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_earlier_file_and_nothing_else() {
    let folder = Folder::with(&[("s.pickle", &example()), ("p.html", b"earlier")]);
    // A limit on file size fails a write as a full disk does.
    let run = folder.shell("trap '' XFSZ; ulimit -f 8; stormlog-peak s.pickle -o p.html -o nowhere/p.svg").exits(1);
    assert_has!(run.error, "p.html: cannot be written");
    assert_has!(run.text(), "Peak allocated");
    assert_eq!((folder.text("p.html"), folder.names()), ("earlier".into(), vec!["p.html".into(), "s.pickle".into()]));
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
    assert_eq!(folder().shell(script).exits(0).text(), "-rw-r--r--\n-rw-------\n");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    for format in ["text", "json", "csv", "svg", "html", "pickle"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let folder = folder();
        let output = command(&["--format", format]).arg(folder.path("s.pickle")).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{format}: {output:?}");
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
    assert_has!(folder().run(&["completions", "bash"]).exits(0).text(), "--max-increase");
}
