//! Numbers as every report words them.

/// Binary units and three significant digits: `78.3 GiB`, `643 MiB`, `512 B`.
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let (mut value, mut unit) = (bytes as f64, 0);
    while value >= 999.5 {
        value /= 1024.0;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    // Formatting would round a tie to even.
    let scale = 10f64.powi(decimals as i32);
    format!(
        "{:.decimals$} {}",
        (value * scale).round() / scale,
        UNITS[unit]
    )
}

/// [`size`] with a sign; zero has none.
pub fn signed_size(bytes: i64) -> String {
    let sign = ["-", "", "+"][(bytes.signum() + 1) as usize];
    format!("{sign}{}", size(bytes.unsigned_abs()))
}

/// `1,234,567` for the separator `,`.
pub fn grouped_by(number: u64, separator: char) -> String {
    let digits = number.to_string();
    let mut text = String::with_capacity(digits.len() + 6);
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(separator);
        }
        text.push(digit);
    }
    text
}

pub fn grouped(number: u64) -> String {
    grouped_by(number, ',')
}

/// `text` without the commas that [`grouped`] puts in. `None` if it has a comma anywhere else, as `0,5` does.
pub fn ungrouped(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let plain = whole.replace(',', "");
    let is_grouped = plain.parse().is_ok_and(|number| grouped(number) == whole);
    (!fraction.contains(',') && (is_grouped || plain == whole)).then(|| plain + fraction)
}

/// `1 block`, `1,024 blocks`.
pub fn count(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(number as u64),
        if number == 1 { "" } else { "s" }
    )
}

/// `37.9%`; any share of nothing is 0.
pub fn share(part: u64, whole: u64) -> String {
    format!(
        "{:.1}%",
        if whole == 0 {
            0.0
        } else {
            part as f64 * 100.0 / whole as f64
        }
    )
}

pub fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        ns @ ..1e6 => format!("{:.0} µs", ns / 1e3),
        ns @ ..1e9 => format!("{:.1} ms", ns / 1e6),
        ns => format!("{:.2} s", ns / 1e9),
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
