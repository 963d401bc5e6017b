//! Telling the outside world of new cases, at least once each.
//!
//! A cursor, which is a document, stands at the last case that was delivered. It moves only after a
//! delivery, so a crash in between repeats one and never loses it.

use model::{Commands, Put, Sequence};

use super::{Case, CaseError, Cases, Filter};
use crate::documents;

const CURSOR: &str = "case-news";
const SENDER: &str = "cases:news";
const DELIVERY_MAX: usize = 100;

/// The cases that nobody has been told of yet.
pub struct News {
    cases: Cases,
    after: Sequence,
}

impl News {
    /// Goes on from the cursor. The first time, it begins with the next case to be opened.
    pub fn open(cases: &Cases) -> Result<Self, CaseError> {
        let engine = &cases.0.engine;
        let mut news = Self { cases: cases.clone(), after: engine.stats().sequence };
        match documents::get(engine, CURSOR.into())?.map(|cursor| cursor.body.parse()) {
            Some(Ok(after)) => news.after = Sequence(after),
            Some(Err(_)) => return Err(CaseError::Damaged(CURSOR.into())),
            None => news.move_to(news.after)?,
        }
        Ok(news)
    }

    /// Hands the oldest news, if there is any, to `deliver`, and returns whether there was.
    pub fn tell<E: From<CaseError>>(
        &mut self,
        deliver: impl FnOnce(&[Case]) -> Result<(), E>,
    ) -> Result<bool, E> {
        let cases = self.cases.list(Filter::default(), self.after, DELIVERY_MAX)?.cases;
        let Some(last) = cases.last() else { return Ok(false) };
        deliver(&cases)?;
        self.move_to(last.sequence)?;
        Ok(true)
    }

    fn move_to(&mut self, after: Sequence) -> Result<(), CaseError> {
        let mut commands = Commands::new();
        commands.push_put(Put {
            key: CURSOR,
            if_version: None,
            body: Some(&after.0.to_string()),
        })?;
        self.cases.0.engine.submit(&SENDER.into(), commands)?;
        self.after = after;
        Ok(())
    }
}
