//! Carrying out what a person has decided.
//!
//! An action is written into its case as *started*, by compare-and-set, before anything is done. Of
//! two people who act at once, one therefore wins and the other is told. The handler then runs, and
//! its result is written. If the server dies in between, the case still says what was decided and
//! by whom, and the handler runs again once it has been registered.

use std::sync::Arc;

use model::{Code, Commands, Problem};
use serde_json::value::RawValue;

use super::case::{check_size, clip};
use super::{Case, CaseError, CaseId, Cases, Progress, State, Step, TEXT_BYTES_MAX, lock};
use crate::documents::now;

/// An action that needs no handler: where a case offers it, it resolves the case and does no more.
pub const ACKNOWLEDGE: &str = "acknowledge";

/// Why a handler cannot tell whether its action took effect. It will be run again.
pub type Unfinished = Box<dyn std::error::Error + Send + Sync>;

/// Carries out the actions on one kind of case.
pub trait Handler: Send + Sync + 'static {
    /// Does `step`, which `case` offers. It may block, but a person is waiting.
    ///
    /// After an error or a crash it is called again with the same step, so doing it twice must be
    /// the same as doing it once, as it is for an operation with an id.
    fn act(&self, case: &Case, step: &Step) -> Result<Outcome, Unfinished>;
}

impl<F: Fn(&Case, &Step) -> Result<Outcome, Unfinished> + Send + Sync + 'static> Handler for F {
    fn act(&self, case: &Case, step: &Step) -> Result<Outcome, Unfinished> {
        self(case, step)
    }
}

/// What came of an action.
#[derive(Debug)]
pub struct Outcome {
    progress: Progress,
    result: String,
    commands: Commands,
}

impl Outcome {
    /// The case needs nobody any more.
    pub fn resolved(result: impl AsRef<str>) -> Self {
        Self { progress: Progress::Done, result: clip(result.as_ref()), commands: Commands::new() }
    }

    /// The action did not work, and the case stays open for another.
    pub fn failed(why: impl AsRef<str>) -> Self {
        Self { progress: Progress::Failed, ..Self::resolved(why) }
    }

    /// Logs `commands` together with the result. Nobody sees their receipts, so they should be
    /// ones that cannot be refused, such as the owner's own documents.
    pub fn with(self, commands: Commands) -> Self {
        Self { commands, ..self }
    }
}

/// What a person has decided.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub action: String,
    pub note: Option<String>,
    pub input: Option<Box<RawValue>>,
    /// The version of the case that the person was looking at.
    pub if_version: Option<u64>,
}

impl Decision {
    fn into_step(self, by: &str) -> Result<Step, Problem> {
        let Self { action, note, input, .. } = self;
        check_size("note", note.as_deref().unwrap_or_default(), TEXT_BYTES_MAX)?;
        check_size("input", input.as_deref().map_or("", RawValue::get), TEXT_BYTES_MAX)?;
        let progress = Progress::Started;
        Ok(Step { at: now(), by: by.into(), action, note, input, progress, result: None })
    }
}

impl Case {
    /// Adds what a person has decided as a step that is under way, if the case allows it.
    pub fn start(&mut self, by: &str, decision: Decision) -> Result<(), CaseError> {
        self.check_free()?;
        if decision.if_version.is_some_and(|seen| seen != self.version) {
            return Err(CaseError::Changed(self.id));
        }
        if !self.actions.iter().any(|offer| offer.name == decision.action) {
            let offered: Vec<_> = self.actions.iter().map(|offer| &*offer.name).collect();
            let (action, offered) = (&decision.action, offered.join(", "));
            let message = format!("action {action:?} is not one that this case offers: {offered}");
            return Err(Problem::new(Code::InvalidField, message).into());
        }
        self.begin(decision.into_step(by)?);
        Ok(())
    }

    /// Gives the step that is under way its result.
    pub fn conclude(&mut self, outcome: &Outcome) {
        let step = self.history.last_mut().expect("a result belongs to a step");
        (step.progress, step.result) = (outcome.progress, Some(outcome.result.clone()));
        if outcome.progress == Progress::Done {
            self.state = State::Resolved;
        }
    }

    fn check_free(&self) -> Result<(), CaseError> {
        match self.state {
            State::Resolved => Err(CaseError::Resolved(self.id)),
            State::Open if self.under_way().is_some() => Err(CaseError::UnderWay(self.id)),
            State::Open => Ok(()),
        }
    }
}

/// The right to change one case, so that a handler never runs twice at one time.
struct Turn<'a>(&'a Cases, CaseId);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.0.0.in_hand).remove(&self.1);
    }
}

impl Cases {
    /// Has `handler` carry out the actions on cases of `kind`, those that a crash cut short too.
    pub fn register(&self, kind: &str, handler: impl Handler) {
        lock(&self.0.handlers).insert(kind.into(), Arc::new(handler));
    }

    /// Acts on a case, and returns it with the step last in its history. If that is still
    /// [`Progress::Started`], it will be carried through in the background.
    pub fn act(&self, by: &str, id: CaseId, decision: Decision) -> Result<Case, CaseError> {
        let (_turn, mut case) = self.take_open(id)?;
        let action = decision.action.clone();
        case.start(by, decision)?;
        let handler = self.handler(&case.kind, &action)?;
        let case = self.rewrite(by, case, Commands::new())?;
        self.carry_out(case, &*handler)
    }

    /// Resolves a case on its owner's behalf, because its cause has gone. Returns whether it did:
    /// a case that is unknown, resolved or being acted on is left as it is.
    pub fn withdraw(&self, by: &str, id: CaseId, why: &str) -> Result<bool, CaseError> {
        let (_turn, mut case) = match self.take_open(id) {
            Err(CaseError::Unknown(_) | CaseError::Resolved(_) | CaseError::UnderWay(_)) => {
                return Ok(false);
            }
            taken => taken?,
        };
        case.begin(Decision { action: "withdraw".into(), ..Decision::default() }.into_step(by)?);
        self.record(case, Outcome::resolved(why)).map(|_| true)
    }

    /// Runs again every action that has been started and has no result. The server does so by
    /// itself, every few seconds.
    pub fn resume(&self) -> Result<(), CaseError> {
        let waiting = lock(&self.0.index).under_way.clone();
        for id in waiting {
            let Some(_turn) = self.turn(id) else { continue };
            let case = self.get(id)?;
            let handler = case.under_way().map(|step| self.handler(&case.kind, &step.action));
            if let Some(Ok(handler)) = handler {
                self.carry_out(case, &*handler)?;
            }
        }
        Ok(())
    }

    fn turn(&self, id: CaseId) -> Option<Turn<'_>> {
        let is_free = lock(&self.0.in_hand).insert(id);
        is_free.then(|| Turn(self, id))
    }

    fn take_open(&self, id: CaseId) -> Result<(Turn<'_>, Case), CaseError> {
        let turn = self.turn(id).ok_or(CaseError::UnderWay(id))?;
        let case = self.get(id)?;
        case.check_free().map(|()| (turn, case))
    }

    fn handler(&self, kind: &str, action: &str) -> Result<Arc<dyn Handler>, CaseError> {
        if action == ACKNOWLEDGE {
            return Ok(Arc::new(|_: &Case, _: &Step| Ok(Outcome::resolved("acknowledged"))));
        }
        lock(&self.0.handlers).get(kind).cloned().ok_or_else(|| CaseError::NoHandler(kind.into()))
    }

    fn carry_out(&self, case: Case, handler: &dyn Handler) -> Result<Case, CaseError> {
        let step = case.under_way().expect("an action is started before it is carried out");
        match handler.act(&case, step) {
            Ok(outcome) => self.record(case, outcome),
            Err(error) => {
                tracing::warn!(case = %case.id, step.action, %error, "an action will be run again");
                Ok(case)
            }
        }
    }

    fn record(&self, mut case: Case, outcome: Outcome) -> Result<Case, CaseError> {
        case.conclude(&outcome);
        let by = case.history.last().expect("a result belongs to a step").by.clone();
        self.rewrite(&by, case, outcome.commands)
    }
}
