//! Waiting for all the crate's work on a GPU, and for no one else's.
//!
//! The driver's wait for a whole context would void any graph that another library is capturing.

use std::sync::{Arc, Mutex};

use super::stream::{Event, Stream};
use crate::runtime::sync::lock;

#[derive(Default)]
pub(super) struct OwnWork(Mutex<State>);

#[derive(Default)]
struct State {
    /// The stream of each `Device`. Work on the crate's other streams ends within a call.
    streams: Vec<Arc<Stream>>,
    /// The ends of the streams whose `Device` is gone, and which may still be running.
    ends: Vec<Event>,
}

impl OwnWork {
    pub fn add(&self, stream: &Arc<Stream>) {
        lock(&self.0).streams.push(stream.clone());
    }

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
