//! Takes out of free text what may name a person or a machine, or open a door: paths, addresses and secrets.
//!
//! Nothing tells a user's folder from any other, so all folders go. Only a file's name stays, and only if its
//! extension shows that it is one: `/data/ana.li` is no file.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "…";
/// `token=5` counts tokens, but a longer number may be a secret.
const MAX_COUNT_DIGITS: usize = 7;
const FILE_EXTENSIONS: &[&str] = &[
    "arrow",
    "bin",
    "ckpt",
    "cpp",
    "csv",
    "cu",
    "distcp",
    "gguf",
    "gz",
    "h5",
    "html",
    "idx",
    "ipynb",
    "jpeg",
    "jpg",
    "json",
    "jsonl",
    "log",
    "mp4",
    "npy",
    "npz",
    "onnx",
    "parquet",
    "pickle",
    "pkl",
    "png",
    "pt",
    "pth",
    "py",
    "safetensors",
    "tar",
    "toml",
    "tsv",
    "txt",
    "wav",
    "yaml",
    "yml",
    "zip",
    "zst",
];
/// One of these is in the name of every setting whose value is hidden.
const PRIVATE_WORDS: [&str; 11] = [
    "token",
    "passw",
    "pwd",
    "logname",
    "addr",
    "secret",
    "key",
    "credential",
    "auth",
    "user",
    "host",
];

/// `https://ana:word@host/a/b?token=1`, up to a space or a quote, since a password may hold anything else.
static URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z][A-Za-z0-9+]*):\\?/\\?/([^\s"'`]*)"#));
/// `ana@host.org`, `ana@host:` and `ana:word@host`, but not the product `q@k`.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[\w.+-]+(?::[^\s@]+@[\w.-]+|@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}|@[\w.-]+:)")
});
/// `token=abc`, `"api_key": "abc"`, `--password abc`, `user=ana`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?:token|passw(?:or)?d|pwd|logname|master_addr|secret|(?:api|access|secret|private)[_-]?key|credentials?|auth(?:orization)?|user(?:name)?|host(?:name)?)";
    let lead = format!(r#"--[a-z_-]*{name} +|(?:\b|_){name}\\?["']? *[:=] *\[?\\?"#);
    pattern(&format!(
        r#"(?i)({lead})("[^"]*"|'[^']*'|(?:bearer |basic )?[^\s"',;&:)\]}}][^\s"',;&)\]}}]*)"#
    ))
});
/// The tokens of Hugging Face, GitHub and OpenAI, which show by their start.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:hf_|ghp_|sk-)[A-Za-z0-9]{20,}[\w-]*"));
/// A path of two parts or more that starts at a root, a drive, `~` or `.`, or at a folder of homes. It does not
/// start right after a word or a closing bracket, as the scopes of `jit(step)/encoder/dot` do. A folder's name may
/// hold up to two spaces.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let part = r#"[^\s/\\"'`()\[\]{}<>=,;|:…]+"#;
    let start = r"[A-Za-z]:|~[\w.-]*|\.\.?|(?:[\w.-]+[/\\])*(?:[Hh]ome|[Uu]sers)\d*";
    let folder = format!(r"[/\\]+{part}(?: {part}){{0,2}}");
    pattern(&format!(
        r"(^|[^\w/\\)\]}}>…])((?:(?:{start})(?:{folder})*|(?:{folder})+)[/\\]+(?:{part})?)"
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Each pattern is compiled only for text that may match it, since nearly all names hold none of this.
pub fn redact(mut text: String) -> String {
    if text.contains(":/") || text.contains(":\\/") {
        text = URL.replace_all(&text, hide_url).into();
    }
    if text.contains('@') {
        text = LOGIN.replace_all(&text, HIDDEN).into();
    }
    if ["hf_", "ghp_", "sk-"]
        .iter()
        .any(|start| text.contains(start))
    {
        text = TOKEN.replace_all(&text, HIDDEN).into();
    }
    if text.contains(['=', ':', '-']) {
        let lower = text.to_ascii_lowercase();
        if PRIVATE_WORDS.iter().any(|word| lower.contains(word)) {
            text = SETTING.replace_all(&text, hide_setting).into();
        }
    }
    if text.contains(['/', '\\']) {
        text = PATH.replace_all(&text, hide_path).into();
    }
    text
}

fn hide_url(found: &Captures) -> String {
    let address = found[2].split(['?', '#']).next().unwrap_or_default();
    // With a password in it, what looks like the path may be a part of that.
    let after_login = found[2].contains('@') == address.contains('@');
    let path = address
        .rsplit('@')
        .next()
        .and_then(|rest| rest.split_once('/'))
        .map(|(_, path)| path);
    match path.and_then(file_name) {
        Some(name) if after_login => format!("{}://{HIDDEN}/{name}", &found[1]),
        _ => format!("{}://{HIDDEN}", &found[1]),
    }
}

fn hide_setting(found: &Captures) -> String {
    let (name, value) = (&found[1], &found[2]);

    if name.to_ascii_lowercase().contains("token")
        && value.len() <= MAX_COUNT_DIGITS
        && value.parse::<u32>().is_ok()
    {
        return found[0].into();
    }
    let quote = if value.starts_with(['"', '\'']) {
        &value[..1]
    } else {
        ""
    };
    format!("{name}{quote}{HIDDEN}{quote}")
}

fn hide_path(found: &Captures) -> String {
    format!("{}{}", &found[1], file_name(&found[2]).unwrap_or(HIDDEN))
}

fn file_name(path: &str) -> Option<&str> {
    let name = path.rsplit(['/', '\\']).next()?;
    let (_, extension) = name.rsplit_once('.')?;
    FILE_EXTENSIONS.contains(&extension).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_becomes(text: &str, expected: &str) {
        assert_eq!(redact(text.into()), expected);
        assert_eq!(
            redact(expected.into()),
            expected,
            "a saved state's text is redacted twice"
        );
    }

    #[test]
    fn only_the_name_of_a_file_is_left_of_a_path() {
        assert_becomes(
            r#"{"data": "/home/ana/sets/x.bin"} 0/1"#,
            r#"{"data": "x.bin"} 0/1"#,
        );
        assert_becomes(
            r"load C:\Users\Ana Li\m.pt, then fwd/bwd",
            "load m.pt, then fwd/bwd",
        );
        assert_becomes("to /scratch/ana/, cwd=/data/ana.li", "to …, cwd=…");
        assert_becomes(
            "load/ckpt:/data/ana/m.pt, ../ana/x; ~ana/y (mnt/home/ana)",
            "load/ckpt:m.pt, …; … (…)",
        );
    }

    #[test]
    fn scopes_and_formulas_are_no_paths() {
        let names = [
            "jit(step)/encoder/layer_0/dot",
            "layers[0]/attn/q",
            "a/b/c",
            "q@k.T / 8",
            "user::op",
            "token=5",
        ];
        for name in names {
            assert_becomes(name, name);
        }
    }

    #[test]
    fn addresses_lose_their_login_host_and_query() {
        assert_becomes(
            "get https://ana:p/w(d@lab.org/a/m.pt?token=abc now",
            "get https://…/m.pt now",
        );
        assert_becomes(
            "'redis://:word@node7:6379' s3://bucket/ana",
            "'redis://…' s3://…",
        );
        assert_becomes("copy ana@node7:data by ana@lab.org", "copy …data by …");
    }

    #[test]
    fn private_settings_lose_their_values() {
        assert_becomes(
            r#"{"api_key": "a b", "tokens": 9}"#,
            r#"{"api_key": "…", "tokens": 9}"#,
        );
        assert_becomes(
            "/v1?token=abc&n=1 HF_TOKEN=hf_x --password abc",
            "/v1?token=…&n=1 HF_TOKEN=… --password …",
        );
        assert_becomes(
            r#"{"token":["abc"]} MASTER_ADDR=n7 hf_aaaaabbbbbcccccddddd"#,
            r#"{"token":["…"]} MASTER_ADDR=… …"#,
        );
        assert!(!redact(r#"{\"token\": \"abc\"}"#.into()).contains("abc"));
        assert_becomes(
            "user=ana, Authorization: Bearer abc",
            "user=…, Authorization: …",
        );
    }
}
