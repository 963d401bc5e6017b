//! Memory that direct I/O accepts.

/// The unit of every read and write: a multiple of the sector size of ordinary disks.
pub const BLOCK_BYTES: usize = 4096;
/// [`BLOCK_BYTES`] for sums of file offsets.
pub(crate) const BLOCK: u64 = BLOCK_BYTES as u64;

/// A reusable buffer that starts on a block boundary.
#[derive(Default)]
pub(crate) struct Blocks(Vec<u8>);

impl Blocks {
    /// Lends `bytes` bytes, which hold zeros or whatever an earlier use left there.
    pub fn lend(&mut self, bytes: u64) -> &mut [u8] {
        let bytes = bytes as usize;
        if self.0.len() < bytes + BLOCK_BYTES {
            self.0 = vec![0; (bytes + BLOCK_BYTES).next_power_of_two()];
        }
        let start = self.0.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
        &mut self.0[start..start + bytes]
    }

    /// Gives the memory back if there is more than `bytes` of it.
    pub fn free_above(&mut self, bytes: usize) {
        if self.0.len() > bytes {
            self.0 = Vec::new();
        }
    }
}
