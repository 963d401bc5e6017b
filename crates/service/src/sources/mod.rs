//! Running the configured Kafka sources into the ledger, and joining them to the queue of cases.

mod books;
mod cases;

use std::collections::BTreeMap;
use std::sync::Arc;

use books::Books;
pub use cases::{KIND, Venue, case_id, case_of};
use engine::Engine;
use kafka::{Running, Source};

use crate::Service;
use crate::blobs::Blobs;
use crate::cases::{Case, Cases, Step};
use crate::split::Map;

/// The sources, by name. Clones share everything.
#[derive(Clone, Debug)]
pub struct Sources(Arc<BTreeMap<String, Source>>);

impl Sources {
    pub(crate) fn new(
        sources: Vec<Source>,
        engine: &Engine,
        cases: &Cases,
        blobs: &Blobs,
        map: Option<Arc<Map>>,
    ) -> Self {
        let (sources, engine, blobs) = (Self::of(sources), engine.clone(), blobs.clone());
        let (all, venue) = (sources.clone(), books::Ledger { engine, blobs, map });
        cases.register(KIND, move |case: &Case, step: &Step| all.act(&venue, case, step));
        sources
    }

    /// For a caller that gives them a destination, and acts on their cases, itself.
    pub fn of(sources: Vec<Source>) -> Self {
        let named = sources.into_iter().map(|source| (source.name().into(), source));
        Self(Arc::new(named.collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Source> {
        self.0.values()
    }

    pub fn get(&self, name: &str) -> Option<&Source> {
        self.0.get(name)
    }
}

impl Service {
    /// Each source reads until its part of the result is dropped.
    pub(crate) fn start_sources(&self) -> Vec<Running> {
        let start = |source: &Source| source.start(Arc::new(Books::new(self, source)));
        self.sources().iter().map(start).collect()
    }
}
