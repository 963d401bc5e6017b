//! What is checked before any database is contacted.

use tallyhold_connect::{Address, Quoting, Sink, SinkConfig, Statement};

fn error(settings: &str) -> String {
    match toml::from_str::<SinkConfig>(settings) {
        Ok(config) => Sink::new("core", config).expect_err("it is refused").to_string(),
        Err(error) => error.message().into(),
    }
}

#[test]
fn a_bad_rule_is_named() {
    for (rule, expected) in [
        (
            "on = 'deposits'\nsql = 'x'",
            "sink core: rule 2 (on deposits): \"deposits\" is not one of",
        ),
        (
            "on = 'transfer'\nsql = ['x', 'y :acount']",
            "statement 2: transfer has no :acount; it has :from",
        ),
        ("on = 'deposit'\nsql = 'x :of.amount'", "deposit has no :of.amount"),
        ("on = 'deposit'\nsql = []", "rule 2 (on deposit) has no sql"),
        ("on = 'deposit'\nsql = ' -- '", "statement 1 is empty"),
        ("on = 'deposit'\nsql = \"x 'y\"", "never closed"),
        ("on = 'deposit'\nsql = '/* */ COMMIT'", "would end the transaction"),
        ("on = 'deposit'\nsql = 'x'\nwhen = { knid = 'a' }", "when: deposit has no :knid"),
        ("on = 'deposit'\nsql = 'x'\nallow_no_row = true", "unknown field `allow_no_row`"),
    ] {
        let good = "url = 'sqlite:x'\n[[rules]]\non = 'reverse'\nsql = 'x :of.meta.k'";
        let error = error(&format!("{good}\n[[rules]]\n{rule}"));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (settings, expected) in [
        ("url = 'app:secret@db/x'", "url must begin with"),
        ("url = 'sqlite:'", "must name a file"),
        ("url = 'sqlite:x'\nignore = 'freeze'", "need rules"),
        ("url = 'sqlite:x'\nretries = 0", "nonzero"),
        #[cfg(not(feature = "postgres"))]
        ("url = 'postgres://app:secret@db/x'", "build it with `--features postgres`"),
    ] {
        let error = error(settings);
        assert!(error.contains(expected) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn only_a_colon_outside_quotes_and_comments_is_a_placeholder() {
    let (plain, none) = (Quoting::default(), Quoting::default());
    let (mysql, postgres) =
        (Quoting { backslashes: true, ..none }, Quoting { dollars: true, ..none });
    for (quoting, sql, expected) in [
        (plain, "f(:a,:meta.订单.b, :a);", "f(<1>,<2>, <3>)"),
        (plain, "x 'it''s :a' \":b\" `:c` '\\' :d", "x 'it''s :a' \":b\" `:c` '\\' <1>"),
        (
            plain,
            "x -- :a\n/* :b */ :c::text, y := z[1:2]",
            "x -- :a\n/* :b */ <1>::text, y := z[1:2]",
        ),
        (plain, "begin f(:a); end;", "begin f(<1>); end;"),
        (mysql, "x '\\' :a' :b # :c", "x '\\' :a' <1> # :c"),
        (postgres, "x $t$ :a $t$ $$:b$$ E'\\' :c' :d", "x $t$ :a $t$ $$:b$$ E'\\' :c' <1>"),
    ] {
        let statement = Statement::parse("test", sql, quoting).unwrap();
        assert_eq!(statement.sql(|number| format!("<{number}>")), expected);
    }
}

#[test]
fn any_text_is_cut_up_without_loss_or_refused() {
    let mut random = fastrand::Rng::with_seed(5);
    let pieces = ["'", "\"", "\\", "$", ":", "a", "é", ".", "-", "/*", "*/", "\n", " ", "E", "#"];
    for _ in 0..5_000 {
        let middle: String =
            (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
        let (sql, quoting) = (
            format!("x {middle} x"),
            Quoting { backslashes: random.bool(), dollars: random.bool() },
        );
        if let Ok(statement) = Statement::parse("test", &sql, quoting) {
            assert_eq!(
                statement.sql(|number| format!(":{}", statement.parameters()[number - 1])),
                sql
            );
        }
    }
}

#[test]
fn a_password_may_hold_anything_and_is_scrubbed_in_every_form() {
    let address =
        Address::from("postgres://app:p@ss/w#rd?@db:5432/books?sslmode=require".to_owned());
    assert_eq!(address.expose(), "postgres://app:p%40ss%2Fw%23rd%3F@db:5432/books?sslmode=require");
    assert_eq!(address.scrub("p@ss/w#rd? or p%40ss%2Fw%23rd%3F"), "*** or ***");
    let mut address = Address::from("postgres://db/books?a=1&password=p%21&b=2".to_owned());
    assert_eq!(address.scrub("p! p%21"), "*** ***");
    assert_eq!(address.take_option("a").as_deref(), Some("1"));
    assert_eq!(address.expose(), "postgres://db/books?password=p%21&b=2");
}
