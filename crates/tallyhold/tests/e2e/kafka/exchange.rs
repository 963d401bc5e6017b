//! `examples/exchange` does what its page says.

#[path = "../../../../../examples/exchange/day.rs"]
mod day;
#[path = "../../../../../examples/exchange/stage.rs"]
mod stage;

#[test]
fn the_example_prints_what_its_readme_shows() {
    let readme = include_str!("../../../../../examples/exchange/README.md");
    let shown = readme.split("```text\n").nth(1).and_then(|rest| rest.split("```").next());
    let mut printed = Vec::new();
    day::run(env!("CARGO_BIN_EXE_tallyhold").as_ref(), &mut printed).unwrap();
    assert_eq!(String::from_utf8(printed).unwrap(), shown.unwrap());
}
