//! Memory that direct I/O accepts.

use std::ops::DerefMut;

/// The unit of every read and write: a multiple of the sector size of ordinary disks.
pub const BLOCK_BYTES: usize = 4096;
/// [`BLOCK_BYTES`] for sums of file offsets.
pub(crate) const BLOCK: u64 = BLOCK_BYTES as u64;

type Memory = Box<dyn DerefMut<Target = [u8]> + Send>;

/// A reusable buffer that starts on a block boundary.
#[derive(Default)]
pub(crate) struct Blocks(Option<Memory>);

impl Blocks {
    /// Lends `bytes` bytes, which hold zeros or whatever an earlier use left there.
    pub fn lend(&mut self, bytes: u64) -> &mut [u8] {
        let bytes = bytes as usize;
        let with_slack = bytes + BLOCK_BYTES;
        self.0.take_if(|memory| memory.len() < with_slack);
        let memory = self.0.get_or_insert_with(|| allocate(with_slack));
        let start = memory.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
        &mut memory[start..start + bytes]
    }

    /// Gives the memory back if there is more than `bytes` of it.
    pub fn free_above(&mut self, bytes: usize) {
        self.0.take_if(|memory| memory.len() > bytes);
    }
}

fn allocate(bytes: usize) -> Memory {
    // From huge pages a large direct write reaches the device in one piece rather than one for each
    // page, which makes it much quicker. They are only a help: ordinary memory is as correct.
    #[cfg(target_os = "linux")]
    {
        const WORTHWHILE_BYTES: usize = 128 << 10;
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        if bytes > WORTHWHILE_BYTES
            && let Ok(map) = memmap2::MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE_BYTES))
            && map.advise(memmap2::Advice::HugePage).is_ok()
        {
            return Box::new(map);
        }
    }
    Box::new(vec![0; bytes])
}
