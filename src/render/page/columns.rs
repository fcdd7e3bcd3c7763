//! The page's wire format, which `script/decode.js` reads: gzip of one line of JSON, then columns of LEB128
//! numbers. The JSON lists the columns' names and lengths in order.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

#[derive(Default)]
pub struct Columns {
    lengths: Vec<(&'static str, usize)>,
    bytes: Vec<u8>,
}

impl Columns {
    /// Values above 2^53 lose precision in the script.
    pub fn add(&mut self, name: &'static str, values: impl Iterator<Item = u64>) {
        let mut length = 0;
        for mut value in values {
            while value >= 0x80 {
                self.bytes.push(value as u8 | 0x80);
                value >>= 7;
            }
            self.bytes.push(value as u8);
            length += 1;
        }
        self.lengths.push((name, length));
    }

    /// Stores each value less the one before. Values that fall are raised to it.
    pub fn add_rising(&mut self, name: &'static str, values: impl Iterator<Item = u64>) {
        let mut previous = 0;
        self.add(
            name,
            values.map(|value| {
                let step = value.saturating_sub(previous);
                previous += step;
                step
            }),
        );
    }

    /// Stores each list as its length and then its items.
    pub fn add_lists<L: ExactSizeIterator<Item = u64>>(
        &mut self,
        name: &'static str,
        lists: impl Iterator<Item = L>,
    ) {
        self.add(
            name,
            lists.flat_map(|list| std::iter::once(list.len() as u64).chain(list)),
        );
    }

    pub fn pack(self, mut header: serde_json::Value) -> io::Result<Vec<u8>> {
        header["columns"] = serde_json::json!(self.lengths);
        // Level 2 is within a tenth of the default's size on these columns, in a third of the time.
        let mut packed = GzEncoder::new(Vec::new(), Compression::new(2));
        packed.write_all(&serde_json::to_vec(&header)?)?;
        packed.write_all(b"\n")?;
        packed.write_all(&self.bytes)?;
        packed.finish()
    }
}
