//! Numbers as every report words them.

const SIZE_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
/// A value from here on would round to four digits, so it takes the next unit.
const ROUNDS_TO_1000: f64 = 999.5;
/// With one decimal, a value from here on would round to four digits.
const ROUNDS_TO_100: f64 = 99.95;
/// With two decimals, a value from here on would round to four digits.
const ROUNDS_TO_10: f64 = 9.995;

const MICROSECOND: f64 = 1e3;
const MILLISECOND: f64 = 1e6;
const SECOND: f64 = 1e9;

/// Binary units and three significant digits: `78.3 GiB`, `643 MiB`, `512 B`.
pub fn size(bytes: u64) -> String {
    let mut value = bytes as f64;
    let mut unit = 0;
    while value >= ROUNDS_TO_1000 {
        value /= 1024.0;
        unit += 1;
    }
    let decimals = if unit == 0 || value >= ROUNDS_TO_100 {
        0
    } else if value >= ROUNDS_TO_10 {
        1
    } else {
        2
    };
    // Formatting would round a tie to even.
    let scale = 10f64.powi(decimals as i32);
    let rounded = (value * scale).round() / scale;
    format!("{rounded:.decimals$} {}", SIZE_UNITS[unit])
}

/// [`size`] with a sign; zero has none.
pub fn signed_size(bytes: i64) -> String {
    let sign = match bytes {
        ..0 => "-",
        0 => "",
        1.. => "+",
    };
    format!("{sign}{}", size(bytes.unsigned_abs()))
}

/// `1,234,567` for the separator `,`.
pub fn grouped_by(number: u64, separator: char) -> String {
    let digits = number.to_string();
    let mut text = String::with_capacity(digits.len() + digits.len() / 3);
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(separator);
        }
        text.push(digit);
    }
    text
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    grouped_by(number, ',')
}

/// `text` without the commas that [`grouped`] puts in. `None` if it has a comma anywhere else, as `0,5` does.
pub fn ungrouped(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let plain = whole.replace(',', "");
    let has_commas = plain != whole;
    let is_grouped = plain.parse().is_ok_and(|number| grouped(number) == whole);
    if fraction.contains(',') || (has_commas && !is_grouped) {
        return None;
    }
    Some(plain + fraction)
}

/// `1 block`, `1,024 blocks`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(number as u64))
}

/// `37.9%`; any share of nothing is 0.
pub fn share(part: u64, whole: u64) -> String {
    let percent = if whole == 0 {
        0.0
    } else {
        part as f64 * 100.0 / whole as f64
    };
    format!("{percent:.1}%")
}

/// `250 µs`, `12.5 ms`, `3.20 s`.
pub fn duration(nanoseconds: u64) -> String {
    let time = nanoseconds as f64;
    if time < MILLISECOND {
        format!("{:.0} µs", time / MICROSECOND)
    } else if time < SECOND {
        format!("{:.1} ms", time / MILLISECOND)
    } else {
        format!("{:.2} s", time / SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_three_digits_across_unit_boundaries() {
        let sizes = [
            0,
            999,
            1000,
            10_234,
            10_235,
            104_805_171,
            84_063_358_976,
            u64::MAX,
        ]
        .map(size);
        assert_eq!(
            sizes,
            [
                "0 B", "999 B", "0.98 KiB", "9.99 KiB", "10.0 KiB", "99.9 MiB", "78.3 GiB",
                "16.0 EiB"
            ]
        );
    }

    #[test]
    fn digits_are_grouped_from_the_right() {
        assert_eq!(
            [0, 999, 1000, 12_345_678].map(grouped),
            ["0", "999", "1,000", "12,345,678"]
        );
    }
}
