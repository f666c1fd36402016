//! Makes and destroys the driver's streams. Each `Stream` owns one [`Handle`].
//!
//! | Stream | Made by | In order with CUDA's default stream |
//! | --- | --- | --- |
//! | Public: a `Device`'s, which users can reach | Us | Yes |
//! | Private: a lane's, or a side stream | Us | No. The crate orders it by events |
//! | Adopted | The user | As the user made it |
//!
//! cudarc's `new_stream` would not do for public streams. It makes only non-blocking streams, which
//! ignore the default stream. cudarc makes up for that by ordering the uses of each `CudaSlice`
//! with events, but only if the slice's own `CudaContext` object has made a stream, and a user's
//! object may have made none. Our copy of a slice would then race with the user's work on the
//! default stream. So public streams are of CUDA's blocking kind, which takes turns with the
//! default stream.

use std::sync::{Arc, Mutex};

use cudarc::driver::{
    CudaContext, CudaStream,
    result::{self, stream::StreamKind},
};

use super::context::{DropInContext, enter};
use crate::{Result, runtime::sync::lock};

/// An unused stream that cudarc has made. cudarc orders the uses of slices only while it knows of
/// some stream besides the default one. It does not know of ours, so each public stream keeps an
/// anchor alive in its place.
pub(super) type Anchor = Arc<DropInContext<Arc<CudaStream>>>;

pub(super) fn anchor(context: &Arc<CudaContext>) -> Result<Anchor> {
    let _entered = enter(context)?;
    // SAFETY: a stream keeps its context alive.
    Ok(Arc::new(unsafe { DropInContext::new(context.new_stream()?, context) }))
}

/// A stream of the driver's, which is destroyed once no one uses it. The `Option` lets `drop` move
/// the stream out.
pub(super) struct Handle(Option<LiveStream>);

struct LiveStream {
    raw: DropInContext<Arc<CudaStream>>,
    /// False for an adopted stream, which is its maker's to destroy.
    is_ours: bool,
    /// Only a public stream has one.
    anchor: Option<Anchor>,
}

impl Handle {
    /// A stream that someone else has made.
    pub fn adopt(raw: Arc<CudaStream>) -> Handle {
        // SAFETY: a stream keeps its context alive.
        let raw = unsafe { DropInContext::new(raw.clone(), raw.context()) };
        Handle(Some(LiveStream { raw, is_ours: false, anchor: None }))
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
        let shared = self.live().anchor.clone();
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
        let raw = unsafe { DropInContext::new(context.wrap_borrowed_stream(stream), context) };
        Ok(Handle(Some(LiveStream { raw, is_ours: true, anchor })))
    }

    fn live(&self) -> &LiveStream {
        self.0.as_ref().expect("only `drop` takes the stream")
    }

    pub fn raw(&self) -> &Arc<CudaStream> {
        &self.live().raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        /// Streams of ours whose handle is gone, but which a user still holds, as in a `CudaSlice`.
        /// Each later drop of a handle destroys those that have been let go since.
        static UNDESTROYED: Mutex<Vec<LiveStream>> = Mutex::new(Vec::new());
        let ours = self.0.take().filter(|live| live.is_ours);
        let mut undestroyed = lock(&UNDESTROYED);
        undestroyed.extend(ours);
        let is_unused = |live: &mut LiveStream| Arc::get_mut(&mut live.raw).is_some();
        let unused: Vec<LiveStream> = undestroyed.extract_if(.., is_unused).collect();
        drop(undestroyed);
        for LiveStream { raw, .. } in &unused {
            // SAFETY: nothing else has the stream, and the driver lets its queued work finish.
            _ = enter(raw.context())
                .and_then(|_entered| unsafe { result::stream::destroy(raw.cu_stream()) });
        }
    }
}
