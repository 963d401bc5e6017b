//! The lines of the result table, and whether each meets its target.

use std::fmt;

pub const HEADER: &str =
    "| work | Tallyhold | peer | ratio | target | met |\n|---|---:|---|---:|---|---|";
const NOT_RUN: &str = "not run";

#[derive(Clone, Copy)]
pub enum Unit {
    PerSecond,
    Milliseconds,
    Seconds,
    Bytes,
    Mebibytes,
}

impl Unit {
    fn show(self, value: Option<f64>) -> String {
        let Some(value) = value else { return NOT_RUN.into() };
        match self {
            Self::PerSecond => format!("{}/s", grouped(value.round() as u64)),
            Self::Milliseconds => format!("{value:.3} ms"),
            Self::Seconds => format!("{value:.2} s"),
            Self::Bytes => format!("{value:.0} B"),
            Self::Mebibytes => format!("{value:.0} MiB"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// Ours divided by the peer's.
    RatioAtLeast(f64),
    RatioAtMost(f64),
    /// The peer's divided by ours, where less is better.
    TimesLess(f64),
    /// In the line's unit, whatever the peer does.
    AtMost(f64),
    /// The line is there for comparison.
    None,
}

/// A figure is `None` if it was not measured.
pub struct Line {
    pub work: String,
    pub unit: Unit,
    pub goal: Goal,
    pub ours: Option<f64>,
    pub peer: Option<(&'static str, Option<f64>)>,
}

impl Line {
    pub fn new(work: impl Into<String>, unit: Unit, goal: Goal, ours: Option<f64>) -> Self {
        Self { work: work.into(), unit, goal, ours, peer: None }
    }

    pub fn against(self, name: &'static str, figure: Option<f64>) -> Self {
        Self { peer: Some((name, figure)), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        let (ours, peer) = (self.ours?, self.peer?.1?);
        Some(if let Goal::TimesLess(_) = self.goal { peer / ours } else { ours / peer })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, unit, .. } = self;
        let (target, met) = match self.goal {
            Goal::RatioAtLeast(min) => (format!("≥ {min}x"), self.ratio().map(|it| it >= min)),
            Goal::TimesLess(min) => (format!("≥ {min}x less"), self.ratio().map(|it| it >= min)),
            Goal::RatioAtMost(max) => (format!("≤ {max}x"), self.ratio().map(|it| it <= max)),
            Goal::AtMost(max) => {
                (format!("≤ {}", unit.show(Some(max))), self.ours.map(|it| it <= max))
            }
            Goal::None => (String::new(), None),
        };
        let met = match met {
            Some(true) => "yes",
            Some(false) => "**no**",
            None if target.is_empty() => "",
            None => NOT_RUN,
        };
        let ours = unit.show(self.ours);
        let peer = self.peer.map(|(name, it)| format!("{name}: {}", unit.show(it)));
        let ratio = self.ratio().map(|ratio| format!("{ratio:.2}x"));
        let (peer, ratio) = (peer.unwrap_or_default(), ratio.unwrap_or_default());
        write!(f, "| {work} | {ours} | {peer} | {ratio} | {target} | {met} |")
    }
}

pub fn median(mut runs: Vec<f64>) -> Option<f64> {
    runs.sort_by(f64::total_cmp);
    runs.get(runs.len() / 2).copied()
}

/// Such as `1,250,000`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_met_only_by_measured_figures() {
        let line = |goal, peer| {
            Line::new("w", Unit::PerSecond, goal, Some(1_002_000.0)).against("P", peer).to_string()
        };
        assert_eq!(
            line(Goal::RatioAtLeast(2.0), Some(501_000.0)),
            "| w | 1,002,000/s | P: 501,000/s | 2.00x | ≥ 2x | yes |"
        );
        assert_eq!(
            line(Goal::RatioAtLeast(2.0), None),
            "| w | 1,002,000/s | P: not run |  | ≥ 2x | not run |"
        );
        assert!(line(Goal::RatioAtLeast(2.0), Some(501_001.0)).ends_with("**no** |"));
        assert!(line(Goal::RatioAtMost(1.0), Some(501_000.0)).ends_with("**no** |"));
        assert!(line(Goal::TimesLess(2.0), Some(2_004_000.0)).ends_with("≥ 2x less | yes |"));
        assert!(line(Goal::AtMost(1e6), None).ends_with("**no** |"));
        assert!(line(Goal::AtMost(2e6), None).ends_with("yes |"));
    }
}
