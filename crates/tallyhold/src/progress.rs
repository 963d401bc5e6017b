//! Signs that long work goes on. Each is drawn on standard error, only if that is a terminal, and
//! goes when it is dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

pub fn bar(length: u64) -> ProgressBar {
    styled(ProgressBar::new(length), "{wide_bar} {percent:>3}%  {msg}  {eta} left")
}

/// For work whose length is not known.
pub fn spinner(doing: &'static str) -> ProgressBar {
    spinning(doing, "{spinner} {msg} ({elapsed})")
}

/// Counts what passes through `wrap_read`.
pub fn bytes(doing: &'static str) -> ProgressBar {
    spinning(doing, "{spinner} {msg}: {bytes} ({bytes_per_sec})")
}

/// Shows a spinner for as long as `work` takes.
pub fn during<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = spinner(doing);
    work()
}

fn spinning(doing: &'static str, template: &str) -> ProgressBar {
    let spinner = styled(ProgressBar::new_spinner(), template).with_message(doing);
    spinner.enable_steady_tick(TICK);
    spinner
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
