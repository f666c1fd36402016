//! Making and destroying the driver's streams.
//!
//! cudarc makes only streams that ignore the default stream. And it orders the uses of a slice only
//! if the slice's own `CudaContext` object has made a stream. So a copy on such a stream of ours
//! would race with a user's work on the default stream. The streams that users can reach are
//! therefore made here, as CUDA's ordinary kind, which takes turns with the default stream.

use std::sync::{Arc, Mutex};

use cudarc::driver::{
    CudaContext, CudaStream,
    result::{self, stream::StreamKind},
};

use super::context::{Held, enter};
use crate::{Result, runtime::sync::lock};

/// An unused stream that cudarc has made. While it lives, cudarc knows that its context has several
/// streams, and orders the uses of slices on ours too.
pub(super) type Anchor = Arc<Held<Arc<CudaStream>>>;

pub(super) fn anchor(context: &Arc<CudaContext>) -> Result<Anchor> {
    let _entered = enter(context)?;
    // SAFETY: a stream keeps its context alive.
    Ok(Arc::new(unsafe { Held::new(context.new_stream()?, context) }))
}

/// A stream of the driver's, which is destroyed once no one uses it.
pub(super) struct Handle(Option<Parts>);

struct Parts {
    raw: Held<Arc<CudaStream>>,
    is_ours: bool,
    anchor: Option<Anchor>,
}

impl Handle {
    /// A stream that someone else has made.
    pub fn adopt(raw: Arc<CudaStream>) -> Handle {
        // SAFETY: a stream keeps its context alive.
        let raw = unsafe { Held::new(raw.clone(), raw.context()) };
        Handle(Some(Parts { raw, is_ours: false, anchor: None }))
    }

    /// A stream that users can reach.
    pub fn public(anchor: Anchor) -> Result<Handle> {
        Handle::create(anchor.context(), StreamKind::Default, Some(anchor.clone()))
    }

    /// A stream that only the crate uses, and orders by itself.
    pub fn private(context: &Arc<CudaContext>) -> Result<Handle> {
        Handle::create(context, StreamKind::NonBlocking, None)
    }

    /// A further public stream in this one's context.
    pub fn sibling(&self) -> Result<Handle> {
        let shared = self.parts().anchor.clone();
        Handle::public(shared.map_or_else(|| anchor(self.raw().context()), Ok)?)
    }

    fn create(
        context: &Arc<CudaContext>,
        kind: StreamKind,
        anchor: Option<Anchor>,
    ) -> Result<Self> {
        let _entered = enter(context)?;
        let stream = result::stream::create(kind)?;
        // SAFETY: `drop` destroys the stream only once this wrapper has no other user, and the
        // wrapper keeps the context alive.
        let raw = unsafe { Held::new(context.wrap_borrowed_stream(stream), context) };
        Ok(Handle(Some(Parts { raw, is_ours: true, anchor })))
    }

    fn parts(&self) -> &Parts {
        self.0.as_ref().expect("only `drop` takes the parts")
    }

    pub fn raw(&self) -> &Arc<CudaStream> {
        &self.parts().raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        /// Our streams that a user still holds, as in a `CudaSlice`. Each later drop looks again.
        static LEFT: Mutex<Vec<Parts>> = Mutex::new(Vec::new());
        let ours = self.0.take().filter(|parts| parts.is_ours);
        let mut left = lock(&LEFT);
        left.extend(ours);
        let is_unused = |parts: &mut Parts| Arc::get_mut(&mut parts.raw).is_some();
        let unused: Vec<Parts> = left.extract_if(.., is_unused).collect();
        drop(left);
        for Parts { raw, .. } in &unused {
            // SAFETY: nothing else has the stream, and the driver lets its queued work finish.
            _ = enter(raw.context())
                .and_then(|_entered| unsafe { result::stream::destroy(raw.cu_stream()) });
        }
    }
}
