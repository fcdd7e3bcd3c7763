//! A snapshot's `allocator_settings`.

use std::num::NonZeroU16;

use super::{Builder, Key, Kind, Value};
use crate::allocator::MIB;
use crate::model::{Setting, Settings, Text};

/// Real files list about a dozen settings. Shared strings could otherwise multiply without bound.
const MAX_LISTED: usize = 64;

/// One entry of `roundup_power2_divisions`.
struct Division {
    /// Its 16 bits match the 16 entries of [`Settings::divisions`].
    from_mebibytes: NonZeroU16,
    steps: u64,
}

impl Builder {
    pub(super) fn settings(&self, map: Value) -> Settings {
        let fields = self.fields_of(map);
        let options = self.tables.str(fields.str(Key::AllocConf));
        let divisions = self.divisions(fields.get(Key::Divisions).unwrap_or(Value::OTHER));
        let mut settings = Settings {
            // PyTorch writes -1 for no limit.
            max_split_size: fields
                .int(Key::MaxSplitSize)
                .filter(|&size| size as i64 > 0),
            oversize_slack: size_option(options, "max_non_split_rounding_mb"),
            large_segment_size: size_option(options, "large_segment_size_mb"),
            expandable_segments: fields.flag(Key::ExpandableSegments),
            options: Text::redacted(options),
            listed: self.listed(map, &divisions),
            ..Settings::default()
        };
        for division in divisions {
            settings.divisions[division.from_mebibytes.ilog2() as usize] = division.steps;
        }
        settings
    }

    /// The entries of `roundup_power2_divisions` that are set, such as `"256": 4`.
    fn divisions(&self, map: Value) -> Vec<Division> {
        let mut divisions = Vec::new();
        for [key, value] in self.pairs(map).as_chunks().0 {
            if let Some(from_mebibytes) = self.text(*key).and_then(|key| key.parse().ok())
                && value.kind == Kind::Int
                && value.data > 0
            {
                divisions.push(Division {
                    from_mebibytes,
                    steps: value.data,
                });
            }
        }
        divisions
    }

    /// Each setting with its value as Python would show it.
    fn listed(&self, map: Value, divisions: &[Division]) -> Vec<Setting> {
        let mut listed = Vec::new();
        for [key, value] in self.pairs(map).as_chunks().0.iter().take(MAX_LISTED) {
            let Some(name) = self.text(*key) else {
                continue;
            };
            let shown = match value.kind {
                Kind::Str => self.text(*value).unwrap_or_default().to_owned(),
                Kind::Bool if value.data == 0 => "False".to_owned(),
                Kind::Bool => "True".to_owned(),
                Kind::Int => (value.data as i64).to_string(),
                Kind::Float => f64::from_bits(value.data).to_string(),
                Kind::Map => spell_divisions(divisions),
                _ => continue,
            };
            listed.push(Setting {
                name: Text::redacted(name),
                value: Text::redacted(&shown),
            });
        }
        listed
    }
}

/// `[256:4,512:2]`, as the option is written.
fn spell_divisions(divisions: &[Division]) -> String {
    let entries: Vec<String> = divisions
        .iter()
        .map(|division| format!("{}:{}", division.from_mebibytes, division.steps))
        .collect();
    format!("[{}]", entries.join(","))
}

/// In bytes, the last value that `options` gives for `name` in MiB: `a:True,name:512`.
fn size_option(options: &str, name: &str) -> Option<u64> {
    let mut pairs = options
        .rsplit(',')
        .filter_map(|option| option.split_once(':'));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    let mebibytes: NonZeroU16 = value.trim().parse().ok()?;
    Some(u64::from(mebibytes.get()) * MIB)
}
