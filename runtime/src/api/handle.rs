//! Objects on the host that groups use, such as a library's context or a communicator.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::submit::Turn;

/// Owns a `T` that a group's host tasks and foreign steps can use, through a parameter
/// `name: &mut Handle<T>`.
///
/// Steps and submissions that use one handle run one after another, in the order in which they are
/// written and submitted. Dropping it waits for them.
pub struct Handle<T> {
    /// First, so that it waits before the value goes.
    pub(crate) turn: Turn,
    pub(crate) value: Arc<T>,
}

impl<T: Send + Sync + 'static> Handle<T> {
    /// A handle that nothing has used yet.
    pub fn new(value: T) -> Self {
        static IDS: AtomicUsize = AtomicUsize::new(0);
        let turn = Turn {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            last: Mutex::default(),
            is_chained: false,
        };
        Self { turn, value: Arc::new(value) }
    }

    /// Makes a failed submission poison the handle for good, as it must one end of a conversation.
    pub fn chained(mut self) -> Self {
        self.turn.is_chained = true;
        self
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Handle<T> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.debug_tuple("Handle").field(&self.value).finish()
    }
}
