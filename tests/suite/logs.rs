//! Finding a message and its traceback in what launchers, terminals and collectors make of them.

use serde_json::{Value, json};

use crate::assert_has;
use crate::messages::{full, modern, oom, ooms};
use crate::support::{Folder, run};

const FRAMES: &str = r#"Traceback (most recent call last):
  File "/home/ana/proj/train.py", line 90, in <module>
    main(token="hunter2")
  File "/home/ana/env/lib/python3.11/site-packages/torch/nn/modules/module.py", line 1750, in _call_impl
    return forward_call(*args, **kwargs)
  File "/home/ana/proj/net.py", line 312, in attend_to_everything
    return self.up(x)
           ^^^^^^^^^^
  File "/home/ana/env/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input, self.weight, self.bias)
"#;
const SITE: &str = "attend_to_everything net.py:312";

fn crash() -> String {
    format!("loss 0.5 hunter2\n{FRAMES}{}\n", full())
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let pieces = |line: &str| -> Vec<String> {
        let characters: Vec<char> = line.chars().collect();
        characters.chunks(width).map(String::from_iter).collect()
    };
    text.lines().flat_map(pieces).collect()
}

fn prefixed(lines: &[String], prefix: impl Fn(usize) -> String) -> String {
    lines
        .iter()
        .enumerate()
        .map(|(number, line)| format!("{}{line}\n", prefix(number)))
        .collect()
}

#[track_caller]
fn assert_reads_as_plain(log: &str, plain: &Value) {
    let mut found = oom(log);
    found["rank"] = Value::Null;
    assert_eq!(&found, plain, "{log}");
}

#[test]
fn a_traceback_names_the_line_and_the_script_and_nothing_else_is_shown() {
    let found = oom(&crash());
    assert_eq!(found["site"], SITE);
    assert_eq!(
        found["command"],
        "stormlog-peak run --gpu a100-40gb train.py"
    );
    let folder = Folder::with(&[("job.log", crash().as_bytes())]);
    folder.run(&["job.log", "--out-dir", "out"]).exits(0);
    for extension in ["txt", "md", "json", "html"] {
        let text = folder.text(&format!("out/peak.{extension}"));
        assert_has!(text, "net.py:312");
        assert!(
            !text.contains("hunter2") && !text.contains("/ana") && !text.contains("4242"),
            "{text}"
        );
    }
}

#[test]
fn the_scripts_name_is_quoted_for_the_shell() {
    let found = oom(&crash().replace("train.py", "-it's $(new).py"));
    assert_eq!(
        found["command"],
        r"stormlog-peak run --gpu a100-40gb './-it'\''s $(new).py'"
    );
}

#[test]
fn the_script_keeps_its_name_beside_a_file_of_the_same_name() {
    let found = oom(&crash().replace("net.py", "lib/train.py"));
    assert_eq!(
        found["command"],
        "stormlog-peak run --gpu a100-40gb train.py"
    );
}

#[test]
fn lines_may_be_wrapped_anywhere_and_each_piece_prefixed() {
    let plain = oom(&crash());
    let prefixes: [fn(usize) -> String; 5] = [
        |_| String::new(),
        |_| "> [rank3]: ".into(),
        |number| format!("2027-01-02 10:00:{:02},5 node7: ", number % 60),
        |number| {
            format!(
                "\x1b[36m(Worker pid=81)\x1b[0m ERROR 01-02 10:00:{:02} [core.py:38] ",
                number % 60
            )
        },
        |number| format!("{}.5s {number} ", number / 3),
    ];
    for width in 25..90 {
        assert_reads_as_plain(
            &prefixed(&wrapped(&crash(), width), prefixes[width % 5]),
            &plain,
        );
    }
    // A terminal wraps the prefix with its line.
    let tagged = prefixed(&wrapped(&crash(), 999), prefixes[1]);
    for width in [40, 61, 80] {
        assert_reads_as_plain(&wrapped(&tagged, width).join("\r\n"), &plain);
    }
}

#[test]
fn encodings_and_escapes_make_no_difference() {
    let plain = oom(&crash());
    let record = |line: &String| {
        json!({"log": format!("{line}\n"), "stream": "stderr", "time": "2027-01-02 10:00"})
            .to_string()
            + "\n"
    };
    let coloured = crash()
        .replace("3.00", "\x1b[1;36m3.00\x1b[0m")
        .replace("312", "\x1b[35m312\x1b[0m");
    for log in [
        wrapped(&crash(), 70).iter().map(record).collect(),
        json!({"level": "error", "exc_info": coloured}).to_string(),
        format!("failed: {}", json!(coloured)),
        coloured.replace('\x1b', "^["),
        crash().replace("/home/ana/proj/", r"C:\Users\ana\new\"),
        crash().replace('\n', " "),
        crash().replace('\n', "#012"),
        coloured,
    ] {
        assert_reads_as_plain(&log, &plain);
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", crash())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(ooms(&utf16), [plain]);
}

#[test]
fn interleaved_ranks_are_told_apart() {
    let other = crash()
        .replace("3.00 GiB", "5.00 GiB")
        .replace("312", "777");
    let pieces = wrapped(&crash(), 50).into_iter().zip(wrapped(&other, 50));
    let log: String = pieces
        .map(|(a, b)| format!("[rank0]: {a}\n[rank11]: {b}\n"))
        .collect();
    let found: Vec<Value> = ooms(log.as_bytes())
        .iter()
        .map(|oom| json!([oom["rank"], oom["size"], oom["site"]]))
        .collect();
    assert_eq!(
        found,
        [
            json!([0, 3u64 << 30, SITE]),
            json!([11, 5u64 << 30, "attend_to_everything net.py:777"])
        ]
    );
    assert_has!(run(log.as_bytes(), &[]).prose(), "2 different messages");
}

#[test]
fn stray_lines_between_the_pieces_are_passed_over() {
    assert_eq!(
        oom(&wrapped(&full(), 33).join("\nepoch 3: 40% done, step 17\n")),
        oom(&full())
    );
}

#[test]
fn only_the_messages_own_traceback_counts() {
    let handler =
        "Traceback (most recent call last):\n  File \"/p/retry.py\", line 4, in again\n    raise\n";
    let chained = format!(
        "{}\nDuring handling of the above exception, another exception occurred:\n\n{handler}{}",
        crash(),
        full()
    );
    assert_eq!(
        (&oom(&chained)["site"], &oom(&chained)["times"]),
        (&json!(SITE), &json!(2))
    );
    assert_eq!(
        oom(&format!("{handler}KeyError: 'a'\n{}", crash()))["site"],
        SITE
    );
    assert_eq!(
        oom(&format!("{FRAMES}ValueError: no\n{}", full()))["site"],
        Value::Null
    );

    let replica =
        "torch.OutOfMemoryError: Caught OutOfMemoryError in replica 0 on device 0.\nOriginal ";
    let found = oom(&format!("{FRAMES}{replica}{handler}{}", full()));
    assert_eq!(
        (&found["site"], &found["stack"][0]),
        (&json!("again retry.py:4"), &json!("<module> train.py:90"))
    );
}

#[test]
fn the_tracebacks_of_ipython_and_rich_are_read() {
    let heading = "OutOfMemoryError                 Traceback (most recent call last)";
    let ipython_8 = "Cell In[7], line 2\n      1 x = 1\n----> 2 net(x)\n\nFile ~/proj/net.py:31, in Net.forward(self, x)\n---> 31 return x @ x\n";
    let ipython_7 = "<ipython-input-7-0a1b> in <module>\n----> 2 net(x)\n\n~/proj/net.py in forward(self, x)\n     30 y = 1\n---> 31 return x @ x\n";
    let rich = "│ /home/ana/proj/train.py:2 in <module>   │\n│                  │\n│ ❱  2 net(x)      │\n│                  │\n\
                │ /home/ana/proj/n │\n│ et.py:31 in      │\n│ forward          │\n│                  │\n│ ❱ 31 │   x @ x   │\n╰──────────────────╯\n";
    for (frames, first, script) in [
        (ipython_8, "<module> In[7]:2", "YOUR_SCRIPT.py"),
        (ipython_7, "<module> cell#1:2", "YOUR_SCRIPT.py"),
        (rich, "<module> train.py:2", "train.py"),
    ] {
        let found = oom(&format!("{heading}\n{frames}\n{}", full()));
        assert_eq!(found["stack"], json!([first, "forward net.py:31"]));
        assert_has!(found["command"].to_string(), script);
    }
}

#[test]
fn a_saved_notebook_is_read() {
    let frames = [
        "Cell In[7], line 2\n----> 2 net(x)\n",
        "File ~/net.py:31, in Net.forward(self, x)\n     30 y\n",
        &full(),
    ];
    let notebook =
        serde_json::to_string_pretty(&json!({"cells": [{"outputs": [{"traceback": frames}]}]}));
    assert_eq!(oom(&notebook.unwrap())["site"], "forward net.py:31");
}

#[test]
fn a_message_is_found_wherever_it_lies_in_a_long_log() {
    let plain = oom(&crash());
    // The reader's blocks end at multiples of 256 KiB.
    for start in [(3 << 20) - 900, (3 << 20) - 600, (3 << 20) - 300] {
        let steps = "step 12 loss 34\n".repeat(start / 16);
        assert_eq!(
            oom(&format!(
                "{steps}{}{steps}",
                wrapped(&crash(), 60).join("\n")
            )),
            plain
        );
    }
}

#[test]
fn of_very_many_messages_the_last_are_kept_and_the_rest_counted() {
    let message = |size| {
        modern(
            &format!("{size}.00 MiB"),
            "0 bytes",
            "",
            "39.00 GiB",
            "0 bytes",
        ) + "\n"
    };
    let log: String = (1..=2500).map(message).collect();
    assert_eq!(ooms(log.as_bytes()).last().unwrap()["size"], 2500u64 << 20);
    let text = run(log.as_bytes(), &[]);
    assert_has!(text.prose(), "1,500 earlier messages");
    assert!(text.text().lines().count() <= 50);
}
