//! The groups of stock passes in `passes.txt`.

const GROUPS: &str = include_str!("../passes.txt");

/// The passes of the named groups, in order.
pub fn of(groups: &[&str]) -> Vec<String> {
    groups.iter().flat_map(|name| group(name)).map(str::to_owned).collect()
}

/// The passes of the named groups if `condition` holds, or else none.
pub fn when(condition: bool, groups: &[&str]) -> Vec<String> {
    if condition { of(groups) } else { Vec::new() }
}

fn group(name: &str) -> Vec<&'static str> {
    let heading = format!("[{name}]");
    let lines = GROUPS.lines().skip_while(|&line| line != heading).skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    let passes: Vec<&str> = lines.filter(|line| !line.starts_with('#')).collect();
    assert!(!passes.is_empty(), "passes.txt has no group {heading}");
    passes
}
