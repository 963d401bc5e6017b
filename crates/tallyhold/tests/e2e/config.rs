//! Mistakes in the configuration that only show after it has been parsed.

use crate::harness::{run, tallyhold};

#[test]
fn each_mistake_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let check = |text: &str| {
        std::fs::write(folder.path().join("t.toml"), text).unwrap();
        run(tallyhold().args(["check-config", "t.toml"]).current_dir(&folder), "")
    };
    #[cfg(feature = "sqlite")]
    let sink = |rest: &str| {
        format!(
            "[sinks.'a.b']\nurl = 'sqlite:x'\n[[sinks.'a.b'.rules]]\non = 'deposit'\nsql = 'x'\n{rest}"
        )
    };
    // The line at fault is the one that has a `#`.
    for (text, cause) in [
        ("[sinks.a]\nretries = 3\nurl = 'db2://x' #".to_owned(), "sink a: url must begin"),
        #[cfg(feature = "sqlite")]
        (sink("[[sinks.'a.b'.rules]]\nsql = 'x'\non = 'pay' #"), "sink a.b: rule 2 (on pay)"),
        #[cfg(feature = "sqlite")]
        (
            sink("[[sinks.'a.b'.rules]]\non = 'freeze'\nsql = [\n'x',\n'y :acount', #\n]"),
            "sink a.b: rule 2 (on freeze), statement 2",
        ),
        #[cfg(feature = "sqlite")]
        (sink("[[sinks.'a.b'.rules]]\non = 'freeze'\nsql = 'commit' #"), "sink a.b: rule 2"),
        #[cfg(feature = "sqlite")]
        (sink("when = { knid = 'fee' } #"), "sink a.b: rule 1 (on deposit), when"),
        #[cfg(feature = "sqlite")]
        (sink("[sinks.'a.b'.audit]\npayments = 'select 1' #"), "sink a.b: audit.payments"),
        #[cfg(feature = "sqlite")]
        ("\n[sinks.a] #\nurl = 'sqlite:x'\nstart_after = 3".into(), "sink a: ignore, start_after"),
        ("[tls]\nkey = 'k.pem'\ncertificate = 'c.pem' #".into(), "cannot read c.pem: No such file"),
        ("[limits]\nidle = '1m'\nconnections = 0 #".into(), "connections of zero"),
        ("[webhook]\ntoken = 't'\nurl = 'ops' #".into(), "the webhook's url"),
        ("[webhook]\nurl = 'http://127.0.0.1'\nca_cert = 'ca.pem' #".into(), "cannot read ca.pem"),
        ("[channels.b.profile]\nasset = 'USD'\ntimezone = 'Mars' #".into(), ""),
    ] {
        let line = 1 + text.lines().position(|line| line.ends_with('#')).unwrap();
        check(&text).failure(&format!("t.toml, line {line}: {cause}"));
    }
    assert_eq!(check("timezone = 'UTC'").success(), "t.toml is in order\n");
}
