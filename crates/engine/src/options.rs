//! What an operator may change. None of it weakens durability.

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How much gathers in memory before it is flushed to the store. Up to three times this may be
    /// in memory at once, and after a crash that much is replayed from the log. It grows, up to
    /// four times, while checkpoints have many megabytes of balances and holds to write.
    pub checkpoint_bytes: usize,
    /// Memory for blocks read from the store.
    pub cache_bytes: u64,
    /// How many bytes of commands may wait for the writer.
    pub queue_bytes: u32,
    /// Writes are refused while the disk has less room than this, so that flushes can still finish.
    pub disk_reserve_bytes: u64,
    /// Take the system clock as right at this start, however far it has moved since the last.
    pub trust_clock: bool,
    pub journal: journal::Options,
    pub store: store::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checkpoint_bytes: 64 << 20,
            cache_bytes: 96 << 20,
            queue_bytes: 32 << 20,
            disk_reserve_bytes: 256 << 20,
            trust_clock: false,
            journal: journal::Options::default(),
            store: store::Options::default(),
        }
    }
}
