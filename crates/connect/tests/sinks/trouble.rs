//! A connection that breaks when a test says so.

use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;
use tallyhold_connect::{
    Call, Connector, Fault, Mode, Quoting, Row, Sink, Statement, Table, Target,
};

use crate::Place;

/// Is asked with a call's name, before the database gets it (`false`) and after it has answered
/// (`true`). Breaks the connection by saying yes.
type Breaks = Arc<dyn Fn(&str, bool) -> bool + Send + Sync>;

struct Troubled<T> {
    inner: T,
    breaks: Breaks,
}

pub fn troubled_sink(
    place: &Place,
    more: &str,
    breaks: impl Fn(&str, bool) -> bool + Send + Sync + 'static,
) -> Sink {
    let connector = Troubled { inner: place.connector(), breaks: Arc::new(breaks) };
    Sink::with_connector("books", place.config(more), Arc::new(connector)).unwrap()
}

async fn guard<T>(
    breaks: &Breaks,
    name: &str,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let check = |after| match breaks(name, after) {
        true => Err(Fault::Outage(format!("the connection broke at {name}"))),
        false => Ok(()),
    };
    check(false)?;
    let answer = call.await;
    check(true).and(answer)
}

#[async_trait(?Send)]
impl Connector for Troubled<Arc<dyn Connector>> {
    fn product(&self) -> &'static str {
        self.inner.product()
    }

    fn quoting(&self) -> Option<Quoting> {
        self.inner.quoting()
    }

    async fn connect(&self, mode: Mode) -> Result<Box<dyn Target>, Fault> {
        let inner = guard(&self.breaks, "connect", self.inner.connect(mode)).await?;
        Ok(Box::new(Troubled { inner, breaks: self.breaks.clone() }))
    }
}

macro_rules! guarded {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {
        #[async_trait(?Send)]
        impl Target for Troubled<Box<dyn Target>> {
            $(async fn $name(&mut self, $($argument: $type),*) -> Result<$answer, Fault> {
                guard(&self.breaks, stringify!($name), self.inner.$name($($argument),*)).await
            })+
        }
    };
}

guarded! {
    create(table: &Table) -> ();
    begin() -> ();
    snapshot() -> ();
    commit() -> ();
    rollback() -> ();
    swap(table: &Table, row: &Row, stamp: i64) -> bool;
    insert(table: &Table, rows: &[&Row]) -> ();
    upsert(table: &Table, rows: &[&Row]) -> ();
    delete(table: &Table, rows: &[&Row]) -> ();
    select(table: &Table, sequences: RangeInclusive<i64>, visit: &mut dyn FnMut(Row)) -> ();
    check(statement: &Statement) -> ();
    run(calls: &[&Call]) -> Vec<u64>;
    query(call: &Call, visit: &mut dyn FnMut(Row)) -> ();
}
