//! Waits for all the crate's work on a GPU, and for no one else's.
//!
//! `loader.rs` must know that no launch of a kernel is still queued before it unloads that kernel.
//! The driver's wait for a whole context would show that, but it would void any graph that another
//! library is capturing. So [`OwnWork`] lists the crate's streams, and waits for an event on each.

use std::sync::{Arc, Mutex};

use super::{Stream, event::Event};
use crate::runtime::sync::lock;

#[derive(Default)]
pub(super) struct OwnWork(Mutex<State>);

#[derive(Default)]
struct State {
    /// The stream of each `Device`. Work on the crate's other streams ends within a call.
    streams: Vec<Arc<Stream>>,
    /// For each stream whose `Device` is gone but which may still be running, an event after its
    /// work.
    ends: Vec<Event>,
}

impl OwnWork {
    pub fn add(&self, stream: &Arc<Stream>) {
        lock(&self.0).streams.push(stream.clone());
    }

    /// Lets go of a stream whose `Device` is being dropped. `wait` still covers its work so far.
    pub fn remove(&self, stream: &Arc<Stream>) {
        let mut state = lock(&self.0);
        state.streams.retain(|known| !Arc::ptr_eq(known, stream));
        state.ends.retain(|end| !end.has_passed());
        state.ends.extend(stream.end());
    }

    pub fn wait(&self) {
        let state = lock(&self.0);
        let ends: Vec<_> = state.streams.iter().filter_map(|stream| stream.end()).collect();
        // An error means a broken context, in which nothing runs any more.
        state.ends.iter().chain(&ends).for_each(|end| _ = end.wait());
    }
}
