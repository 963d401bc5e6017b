//! One simulated file: what reads see, what the disk has, and the changes between the two.

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Clone)]
pub(super) enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Grow { size_bytes: usize },
}

impl Change {
    /// The least length of the file afterwards.
    pub fn end(&self) -> usize {
        match self {
            Self::Write { offset, bytes } => offset + bytes.len(),
            Self::Grow { size_bytes } => *size_bytes,
        }
    }

    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Write { offset, bytes } => put(contents, *offset, bytes),
            Self::Grow { size_bytes } => put(contents, *size_bytes, &[]),
        }
    }

    /// What is left of this change when it is interrupted: all, nothing, or some of its sectors.
    pub fn remains(self, rng: &mut Rng) -> Vec<Self> {
        let kept_percent = [0, 10, 50, 90, 100, 100][rng.usize(..6)];
        let mut kept = || rng.u8(..100) < kept_percent;
        match self {
            Self::Write { offset, bytes } => (offset..)
                .step_by(SECTOR_BYTES)
                .zip(bytes.chunks(SECTOR_BYTES))
                .filter(|_| kept())
                .map(|(offset, sector)| Self::Write { offset, bytes: sector.to_vec() })
                .collect(),
            grow => kept().then_some(grow).into_iter().collect(),
        }
    }
}

fn put(contents: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if end > contents.len() {
        contents.extend_from_slice(&vec![0; end - contents.len()]);
    }
    contents[offset..end].copy_from_slice(bytes);
}

#[derive(Clone, Default)]
pub(super) struct File {
    pub visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

impl File {
    pub fn holding(contents: Vec<u8>) -> Self {
        Self { visible: contents.clone(), durable: contents, unsynced: Vec::new() }
    }

    pub fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    /// Lets parts of the unsynced changes reach the disk, in any order, and forgets the rest.
    pub fn interrupt(&mut self, rng: &mut Rng) {
        if self.unsynced.is_empty() {
            return;
        }
        self.unsynced = self.unsynced.drain(..).flat_map(|change| change.remains(rng)).collect();
        rng.shuffle(&mut self.unsynced);
        self.sync();
        self.visible.clone_from(&self.durable);
    }
}
