//! Freeing a large cluster piece by piece takes far longer than exiting does.

use std::ops::{Deref, DerefMut};

use super::output;

/// A value that is left for the exit to free, unless other clusters of a fleet need its memory.
pub(crate) struct UntilExit<T>(Option<T>);

const PRESENT: &str = "only dropping takes the value";

impl<T> UntilExit<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for UntilExit<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect(PRESENT)
    }
}

impl<T> DerefMut for UntilExit<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(PRESENT)
    }
}

impl<T> Drop for UntilExit<T> {
    fn drop(&mut self) {
        if !output::is_held_back() {
            std::mem::forget(self.0.take());
        }
    }
}
