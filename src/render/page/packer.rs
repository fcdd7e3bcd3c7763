//! The page's wire format, which `script/decode.js` reads: gzip of one line of JSON, then columns of LEB128
//! numbers. The JSON lists the columns' names and lengths in order.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

/// Within a tenth of the default level's size on these columns, in a third of the time.
const COMPRESSION: Compression = Compression::new(2);

#[derive(Default)]
pub struct Packer {
    lengths: Vec<(String, usize)>,
    bytes: Vec<u8>,
}

#[derive(Serialize)]
struct Header<H> {
    #[serde(flatten)]
    rest: H,
    columns: Vec<(String, usize)>,
}

impl Packer {
    /// Values above 2^53 lose precision in the script.
    pub fn add(&mut self, name: &str, values: impl Iterator<Item = u64>) {
        let mut length = 0;
        for mut value in values {
            while value >= 0x80 {
                self.bytes.push(value as u8 | 0x80);
                value >>= 7;
            }
            self.bytes.push(value as u8);
            length += 1;
        }
        self.lengths.push((name.into(), length));
    }

    /// For positions in some table.
    pub fn add_indices(&mut self, name: &str, indices: impl Iterator<Item = usize>) {
        self.add(name, indices.map(|index| index as u64));
    }

    /// Stores each value less the one before. Values that fall are raised to it.
    pub fn add_rising(&mut self, name: &str, values: impl Iterator<Item = u64>) {
        let mut previous = 0;
        let steps = values.map(|value| {
            let step = value.saturating_sub(previous);
            previous += step;
            step
        });
        self.add(name, steps);
    }

    /// Stores each list as its length and then its items.
    pub fn add_lists<'a>(&mut self, name: &str, lists: impl Iterator<Item = &'a Vec<u32>>) {
        let numbers =
            lists.flat_map(|list| std::iter::once(list.len() as u32).chain(list.iter().copied()));
        self.add(name, numbers.map(u64::from));
    }

    pub fn finish(self, header: impl Serialize) -> io::Result<Vec<u8>> {
        let mut packed = GzEncoder::new(Vec::new(), COMPRESSION);
        packed.write_all(&serde_json::to_vec(&Header {
            rest: header,
            columns: self.lengths,
        })?)?;
        packed.write_all(b"\n")?;
        packed.write_all(&self.bytes)?;
        packed.finish()
    }
}
