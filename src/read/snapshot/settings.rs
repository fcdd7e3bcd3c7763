//! A snapshot's `allocator_settings`.

use super::{Builder, Key, Kind, Value};
use crate::model::Settings;

/// Real files list about a dozen settings. Shared strings could otherwise multiply without bound.
const MAX_LISTED: usize = 64;
const MAX_LISTED_CHARS: usize = 1000;

impl Builder {
    pub(super) fn settings(&self, map: Value) -> Settings {
        let fields = self.fields_of(map);
        let options = self.tables.str(fields.str(Key::AllocConf));
        let mut settings = Settings {
            max_split_size: fields
                .int(Key::MaxSplitSize)
                .filter(|&size| size as i64 > 0),
            oversize_slack: size_option(options, "max_non_split_rounding_mb"),
            large_segment_size: size_option(options, "large_segment_size_mb"),
            expandable_segments: fields.flag(Key::ExpandableSegments),
            ..Settings::default()
        };
        let mut divisions = Vec::new();
        for [key, value] in self
            .pairs(fields.get(Key::Divisions).unwrap_or(Value::OTHER))
            .as_chunks()
            .0
        {
            let mebibytes = self.text(*key).and_then(|key| key.parse::<u16>().ok());
            if let (Some(mebibytes @ 1..), Kind::Int, 1..) = (mebibytes, value.kind, value.data) {
                settings.divisions[mebibytes.ilog2() as usize] = value.data;
                divisions.push(format!("{mebibytes}:{}", value.data));
            }
        }
        let short = |text: &str| text.chars().take(MAX_LISTED_CHARS).collect::<String>();
        for [key, value] in self.pairs(map).as_chunks().0.iter().take(MAX_LISTED) {
            let shown = match value.kind {
                Kind::Str => short(self.text(*value).unwrap_or_default()),
                Kind::Bool if value.data == 0 => "False".to_owned(),
                Kind::Bool => "True".to_owned(),
                Kind::Int => (value.data as i64).to_string(),
                Kind::Float => f64::from_bits(value.data).to_string(),
                Kind::Map => format!("[{}]", divisions.join(",")),
                _ => continue,
            };
            if let Some(name) = self.text(*key) {
                settings.listed.push((short(name), shown));
            }
        }
        settings
    }
}

/// In bytes, the last value that `options` gives for `name` in MiB: `a:True,name:512`.
fn size_option(options: &str, name: &str) -> Option<u64> {
    let mut pairs = options
        .rsplit(',')
        .filter_map(|option| option.split_once(':'));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    let mebibytes: u16 = value.trim().parse().ok().filter(|&size| size > 0)?;
    Some(u64::from(mebibytes) << 20)
}
