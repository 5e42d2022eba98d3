//! Keeps mimalloc from holding on to what a list or a forecast has freed, which would stack each
//! one's peak on the last.

#![allow(unsafe_code, reason = "mimalloc has no safe way to do either")]

/// Has freed pages go back to the system at once. Call it before any thread is started.
pub(super) fn return_promptly() {
    // SAFETY: it stores an integer, which no other thread is there to read.
    unsafe { libmimalloc_sys::mi_option_set_default(libmimalloc_sys::mi_option_purge_delay, 0) }
}

/// Gives up the empty pages that this thread keeps for its next allocations.
pub(super) fn release_spare() {
    // SAFETY: it touches no memory that is in use, and any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
