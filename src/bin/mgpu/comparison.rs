//! Compares what a program printed on the device with what it printed on the host.

use std::fmt::Write;

const MOST_SHOWN: usize = 5;
const DEFAULT_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: Option<f64>,
    pub absolute: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Number(&'a str),
    Text(&'a str),
}

struct Line<'a> {
    number: usize,
    tokens: Vec<Token<'a>>,
}

/// Gives how many numbers were compared, or else the first differences.
///
/// If `any_order`, lines that have a twin anywhere in the other output count as equal.
pub fn compare(
    device: &str,
    host: &str,
    tolerance: Tolerance,
    any_order: bool,
) -> Result<usize, String> {
    let (mut device, mut host) = (lines(device), lines(host));
    let in_order = compare_lines(&device, &host, tolerance);
    if in_order.is_ok() || !any_order {
        return in_order;
    }
    for lines in [&mut device, &mut host] {
        lines.sort_by_cached_key(|line| Vec::from_iter(line.tokens.iter().map(sort_key)));
    }
    compare_lines(&device, &host, tolerance)
}

fn sort_key<'a>(token: &Token<'a>) -> (&'a str, i64) {
    match *token {
        Token::Text(text) => (text, 0),
        Token::Number(text) => {
            let bits = text.parse::<f64>().unwrap_or_default().to_bits() as i64;
            ("", if bits < 0 { i64::MIN - bits } else { bits })
        }
    }
}

fn compare_lines(device: &[Line], host: &[Line], tolerance: Tolerance) -> Result<usize, String> {
    let mut differences = Vec::new();
    let mut count = 0;
    for (ours, theirs) in device.iter().zip(host) {
        let mut position = 0;
        for at in 0..ours.tokens.len().max(theirs.tokens.len()) {
            match (ours.tokens.get(at), theirs.tokens.get(at)) {
                (Some(Token::Number(x)), Some(Token::Number(y))) => {
                    position += 1;
                    if !agree(x, y, tolerance) {
                        differences.push(format!(
                            "line {}, number {position}: {x} on the device, {y} on the host",
                            ours.number
                        ));
                    }
                }
                (x, y) if x == y => {}
                (x, y) => {
                    differences.push(format!(
                        "line {}: {} on the device, {} on the host",
                        ours.number,
                        quoted(x),
                        quoted(y)
                    ));
                    break;
                }
            }
        }
        count += position;
    }
    if device.len() != host.len() {
        differences.push(format!(
            "{} lines on the device, {} on the host",
            device.len(),
            host.len()
        ));
    }
    if differences.is_empty() {
        return Ok(count);
    }
    let mut shown = differences[..differences.len().min(MOST_SHOWN)].join("\n");
    if differences.len() > MOST_SHOWN {
        let _ = write!(shown, "\nand {} more", differences.len() - MOST_SHOWN);
    }
    Err(shown)
}

fn quoted(token: Option<&Token>) -> String {
    token.map_or("nothing".into(), |(Token::Number(text) | Token::Text(text))| format!("`{text}`"))
}

/// The default tolerance is not for integers: a large one that is off by one is wrong.
fn agree(device: &str, host: &str, tolerance: Tolerance) -> bool {
    if let (Ok(x), Ok(y)) = (device.parse::<i128>(), host.parse::<i128>()) {
        let size = x.unsigned_abs().max(y.unsigned_abs()) as f64;
        return x.abs_diff(y) as f64
            <= tolerance.absolute.max(tolerance.relative.unwrap_or(0.0) * size);
    }
    let [x, y] = [device, host].map(|it| it.parse::<f64>().unwrap_or(f64::NAN));
    let allowed = tolerance
        .absolute
        .max(tolerance.relative.unwrap_or(DEFAULT_TOLERANCE) * x.abs().max(y.abs()));
    x == y
        || (x.is_nan() && y.is_nan())
        || (x.is_finite() && y.is_finite() && (x - y).abs() <= allowed)
}

fn lines(output: &str) -> Vec<Line<'_>> {
    output
        .lines()
        .enumerate()
        .map(|(at, line)| Line { number: at + 1, tokens: tokens(line) })
        .collect()
}

fn tokens(line: &str) -> Vec<Token<'_>> {
    let is_part = |it: char| it.is_alphanumeric() || matches!(it, '.' | '-' | '+' | '_');
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if is_part(first) {
            rest.find(|it| !is_part(it)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let word = &rest[..length];
        // printMemref starts with the buffer's address.
        let is_address =
            tokens.ends_with(&[Token::Text("base"), Token::Text("@"), Token::Text("=")]);
        tokens.push(match word.parse::<f64>() {
            _ if is_address => Token::Text("an address"),
            Ok(_) => Token::Number(word),
            Err(_) => Token::Text(word),
        });
        rest = rest[length..].trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Tolerance = Tolerance { relative: None, absolute: 0.0 };

    #[test]
    fn floats_have_a_tolerance_and_integers_none() {
        assert_eq!(
            compare("( 1.00005, -nan, inf, -0 )", "( 1, nan, inf, 0 )", DEFAULT, false),
            Ok(4)
        );
        for (device, host) in
            [("1.01", "1"), ("1000001", "1000000"), ("nan", "1"), ("inf", "1e308"), ("0", "1e-8")]
        {
            let expected = format!("line 1, number 1: {device} on the device, {host} on the host");
            assert_eq!(compare(device, host, DEFAULT, false), Err(expected));
        }
    }

    #[test]
    fn addresses_are_ignored_and_other_text_is_not() {
        assert_eq!(
            compare("base@ = 0x10 rank = 1", "base@ = 0x20 rank = 1", DEFAULT, false),
            Ok(1)
        );
        assert!(compare("bits 0x10", "bits 0x20", DEFAULT, false).is_err());
        assert!(compare("1\n2\n", "1\n", DEFAULT, false).is_err());
        assert!(compare("1 2", "1", DEFAULT, false).is_err());
    }

    #[test]
    fn only_threads_may_print_in_any_order() {
        assert_eq!(compare("t 10\nt 9\n", "t 9\nt 10\n", DEFAULT, true), Ok(2));
        assert!(compare("t 10\nt 9\n", "t 9\nt 10\n", DEFAULT, false).is_err());
        assert!(compare("t 9\nt 9\n", "t 9\nt 10\n", DEFAULT, true).is_err());
    }
}
