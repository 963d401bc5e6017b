//! The allocator.

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, for which the bindings have no name.
const PURGE_DELAY_OPTION: mi_option_t = 15;
/// Under load, what one checkpoint frees is needed again by the next. Handing it back to the system
/// after the usual second cost a tenth of the rate in page faults.
const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 30_000;

/// Keeps freed memory for a while. Call it before any other thread has started.
pub fn delay_purging() {
    #[expect(unsafe_code)]
    // SAFETY: the option exists, as the test below checks, and no other thread reads it yet.
    unsafe {
        mi_option_set_default(PURGE_DELAY_OPTION, PURGE_DELAY_MILLISECONDS);
    }
}

/// Hands back at once what has been freed, such as the buffers of recovery.
pub fn purge() {
    #[expect(unsafe_code)]
    // SAFETY: any thread may call it at any time.
    unsafe {
        libmimalloc_sys::mi_collect(true);
    }
}

#[cfg(test)]
mod tests {
    /// If a new release of the allocator renumbers its options, this finds another's default.
    #[test]
    #[expect(unsafe_code)]
    fn the_option_is_the_purge_delay() {
        // SAFETY: it only reads, and nothing in the tests sets an option.
        let milliseconds = unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY_OPTION) };
        assert_eq!(milliseconds, 1000);
    }
}
