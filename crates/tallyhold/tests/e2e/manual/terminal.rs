//! What the command line shows to a person, and not to a script.

use std::process::Command;

use crate::harness::{Server, run};

#[test]
#[ignore = "needs `script` of util-linux, for a terminal"]
fn an_import_draws_its_progress_only_on_a_terminal() {
    let server = Server::start().funded(&[("ada", 0)]);
    // The bar moves with each full request, and this is more than one can hold.
    let rows = (0..10_001).map(|id| format!("{id},ada,USD,1,2026-03-02\n"));
    let table = format!("id,account,asset,amount,at\n{}", String::from_iter(rows));
    std::fs::write(server.folder.path().join("rows.csv"), table).unwrap();

    let (plain, mut script) = (server.command(), Command::new("script"));
    script.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    script.env("TERM", "xterm").env("PROGRAM", plain.get_program()).current_dir(&server.folder);
    script.args(["--quiet", "--return", "--command", r#""$PROGRAM" import rows.csv"#]);
    let shown = run(script.arg("typescript"), "");
    assert!(shown.success().contains('%') && shown.stdout.contains(" left"), "{shown:?}");

    let piped = server.cli(&["import", "rows.csv"]);
    assert!(!format!("{}{}", piped.success(), piped.stderr).contains('%'), "{piped:?}");
}
