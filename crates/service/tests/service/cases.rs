use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use engine::{Engine, Options};
use model::{Commands, Put, Sequence};
use tallyhold_service::cases::{
    ACKNOWLEDGE, Case, CaseError, CaseId, Cases, Decision, Filter, Outcome, Progress, State, Step,
};

fn start(folder: &Path) -> (Engine, Cases) {
    let engine = Engine::open(folder, Options::default()).unwrap();
    (engine.clone(), Cases::load(engine).unwrap())
}

fn case(kind: &str, cause: &str) -> Case {
    let case = Case::new(kind, &[cause], "a payment was rejected", &[cause]).accounts(["ada"]);
    case.offer("retry", "Try again").offer(ACKNOWLEDGE, "Leave it")
}

fn decide(action: &str) -> Decision {
    Decision { action: action.into(), note: Some("looked into it".into()), ..Decision::default() }
}

#[test]
fn a_cause_opens_one_case_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, cases) = start(folder.path());
    let mut own = Commands::new();
    own.push_put(Put { key: "offset", if_version: None, body: Some("7") }).unwrap();
    let opened = cases.open_with("job:a", own, vec![case("k", "p1"), case("k", "p1")]).unwrap();
    assert_eq!((opened.receipts.len(), opened.new), (1, vec![true, false]));
    let id = CaseId::of("k", &["p1"]);
    assert!(matches!(cases.act("bo", id, decide("retry")), Err(CaseError::NoHandler(_))));
    assert!(matches!(cases.act("bo", id, decide("burn")), Err(CaseError::Invalid(_))));
    cases.act("bo", id, decide(ACKNOWLEDGE)).unwrap();
    engine.close().unwrap();

    let (_engine, cases) = start(folder.path());
    assert!(!cases.open("job:a", case("k", "p1")).unwrap());
    let kept = cases.get(id.to_string().parse().unwrap()).unwrap();
    assert_eq!((kept.state, kept.sequence), (State::Resolved, Sequence(2)));
    assert_eq!(kept.detail::<[String; 1]>().unwrap(), ["p1"]);
    assert_eq!(
        (&*kept.history[0].by, kept.history[0].note.as_deref()),
        ("bo", Some("looked into it"))
    );
    assert_eq!(cases.count(Filter::OPEN), 0);
    assert_ne!(CaseId::of("k", &["a", "b"]), CaseId::of("k", &["ab", ""]));
}

#[test]
fn of_people_who_act_at_once_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let (_engine, cases) = start(folder.path());
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    cases.register("k", move |_: &Case, _: &Step| {
        Ok(Outcome::resolved(counted.fetch_add(1, SeqCst).to_string()))
    });
    cases.open("job:a", case("k", "p1")).unwrap();
    let (together, wins) = (Barrier::new(8), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                together.wait();
                let acted = cases.act("bo", CaseId::of("k", &["p1"]), decide("retry"));
                wins.fetch_add(acted.is_ok().into(), SeqCst);
            });
        }
    });
    assert_eq!((runs.load(SeqCst), wins.load(SeqCst)), (1, 1));
}

#[test]
fn an_action_that_was_cut_short_is_carried_through_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, cases) = start(folder.path());
    let id = CaseId::of("k", &["p1"]);
    cases.open("job:a", case("k", "p1")).unwrap();
    cases.register("k", |_: &Case, _: &Step| Ok(Outcome::failed("still no such person")));
    let failed = cases.act("al", id, decide("retry")).unwrap();
    assert_eq!((failed.state, failed.history[0].progress), (State::Open, Progress::Failed));
    let stale = Decision { if_version: Some(1), ..decide("retry") };
    assert!(matches!(cases.act("bo", id, stale), Err(CaseError::Changed(_))));

    let dying = engine.clone();
    cases.register("k", move |_: &Case, _: &Step| {
        dying.close()?;
        Ok(Outcome::resolved("never recorded"))
    });
    assert!(matches!(cases.act("bo", id, decide("retry")), Err(CaseError::Unavailable(_))));

    let (_engine, cases) = start(folder.path());
    assert!(matches!(cases.act("cy", id, decide(ACKNOWLEDGE)), Err(CaseError::UnderWay(_))));
    assert!(!cases.withdraw("job:a", id, "gone").unwrap());
    cases.register("k", |_: &Case, step: &Step| Ok(Outcome::resolved(&step.by)));
    while cases.count(Filter::OPEN) > 0 {
        cases.resume().unwrap();
    }
    let history = cases.get(id).unwrap().history;
    assert_eq!((history.len(), history[1].result.as_deref()), (2, Some("bo")));
}

#[test]
fn every_filter_pages_through_its_cases_once_in_the_order_of_opening() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, cases) = start(folder.path());
    let mut all: Vec<_> = (0..2100).map(|n| case(["a", "b", "c"][n % 3], &n.to_string())).collect();
    cases.open_with("job:a", Commands::new(), all.clone()).unwrap();
    for case in all.iter_mut().step_by(100) {
        assert!(cases.withdraw("job:a", case.id, "gone").unwrap());
        case.state = State::Resolved;
    }
    engine.close().unwrap();

    let (_engine, cases) = start(folder.path());
    for state in [None, Some(State::Open), Some(State::Resolved)] {
        for kind in [None, Some("b"), Some("z")] {
            let (mut listed, mut after) = (Vec::new(), Some(Sequence(0)));
            while let Some(cursor) = after {
                let page = cases.list(Filter { state, kind }, cursor, 7).unwrap();
                listed.extend(page.cases.iter().map(|case| case.id));
                after = page.next;
            }
            let wanted = all.iter().filter(|case| state.unwrap_or(case.state) == case.state);
            let wanted = wanted.filter(|case| kind.unwrap_or(&case.kind) == case.kind);
            assert_eq!(listed, wanted.map(|case| case.id).collect::<Vec<_>>());
            assert_eq!(cases.count(Filter { state, kind }), listed.len());
        }
    }
}
