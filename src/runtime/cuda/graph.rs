//! Launches that have been put off, and the CUDA graphs that send a sequence of them at once.
//!
//! A graph here is a chain of kernels. It serves every sequence of the same kernels in the same
//! order, since a node's arguments and geometry can be changed for far less than a launch costs.

use std::{ffi::c_void, ops::Range, ptr, sync::Arc};

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::{
    Function, Geometry, Module,
    context::{Context, enter, hold},
};

/// How many sequences a stream remembers, and so the most graphs that it keeps.
const KEPT: usize = 32;

#[derive(Clone)]
struct Launch {
    function: sys::CUfunction,
    /// Keeps the function loaded, and so its handle from naming another.
    _module: Arc<Module>,
    geometry: Geometry,
    /// Its part of `Launches::starts`.
    arguments: Range<usize>,
    /// Its part of `Launches::bytes`.
    bytes: Range<usize>,
}

/// A sequence of launches, with copies of their arguments.
#[derive(Clone, Default)]
pub(super) struct Launches {
    list: Vec<Launch>,
    /// Where each argument starts in `bytes`.
    starts: Vec<usize>,
    bytes: Vec<u8>,
}

// SAFETY: the driver lets any thread use a function.
unsafe impl Send for Launches {}

impl Launches {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.starts.clear();
        self.bytes.clear();
    }

    /// Returns false, with nothing added, if the driver cannot tell the sizes of the arguments.
    ///
    /// # Safety
    ///
    /// `arguments` point to initialised values of the kernel's parameter types.
    pub unsafe fn push(
        &mut self,
        function: &Function,
        geometry: Geometry,
        arguments: &[*const c_void],
    ) -> bool {
        let Some(sizes) = function.parameter_sizes(arguments.len()) else { return false };
        let (first_start, first_byte) = (self.starts.len(), self.bytes.len());
        for (&argument, &size) in arguments.iter().zip(sizes) {
            self.starts.push(self.bytes.len());
            // SAFETY: the caller's promise.
            self.bytes.extend(unsafe { std::slice::from_raw_parts(argument.cast::<u8>(), size) });
        }
        self.list.push(Launch {
            function: function.raw(),
            _module: function.module().clone(),
            geometry,
            arguments: first_start..self.starts.len(),
            bytes: first_byte..self.bytes.len(),
        });
        true
    }

    fn has_kernels_of(&self, other: &Launches) -> bool {
        self.len() == other.len()
            && self.list.iter().zip(&other.list).all(|(a, b)| a.function == b.function)
    }

    /// What a launch has apart from its kernel.
    fn settings(&self, number: usize) -> (Geometry, &[u8]) {
        let launch = &self.list[number];
        (launch.geometry, &self.bytes[launch.bytes.clone()])
    }

    /// A pointer to each argument of each launch.
    fn pointers(&self) -> Vec<*const c_void> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr().cast()).collect()
    }

    /// A launch as the driver takes it for a graph. It points into `pointers`.
    fn node(&self, number: usize, pointers: &[*const c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
        let Launch { function, geometry, ref arguments, .. } = self.list[number];
        sys::CUDA_KERNEL_NODE_PARAMS {
            func: function,
            gridDimX: geometry.grid[0],
            gridDimY: geometry.grid[1],
            gridDimZ: geometry.grid[2],
            blockDimX: geometry.block[0],
            blockDimY: geometry.block[1],
            blockDimZ: geometry.block[2],
            sharedMemBytes: geometry.shared_bytes,
            kernelParams: pointers[arguments.clone()].as_ptr().cast_mut().cast(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        }
    }

    /// # Safety
    ///
    /// As for `Graphs::submit`.
    unsafe fn one_by_one(&self, stream: sys::CUstream) -> Result<(), DriverError> {
        let pointers = self.pointers();
        self.list.iter().try_for_each(|Launch { function, geometry, arguments, .. }| {
            // SAFETY: the caller's promise.
            unsafe { launch(*function, *geometry, &pointers[arguments.clone()], stream) }
        })
    }
}

/// Launches a kernel now.
///
/// # Safety
///
/// As for `Stream::launch`. The function is loaded, and the stream's context is current.
pub(super) unsafe fn launch(
    function: sys::CUfunction,
    geometry: Geometry,
    arguments: &[*const c_void],
    stream: sys::CUstream,
) -> Result<(), DriverError> {
    let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes: shared } = geometry;
    let (arguments, extra) = (arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
    // SAFETY: the caller's promise. The driver copies the arguments and does not write them.
    unsafe {
        sys::cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra)
    }
    .result()
}

struct Graph {
    /// The driver names the nodes of `ready` by those of the graph that it was made from.
    outline: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    /// Null until it has been made.
    ready: sys::CUgraphExec,
    context: Context,
}

// SAFETY: the driver lets any thread use a graph, one at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// The context is current.
    fn new(launches: &Launches, context: &Arc<CudaContext>) -> Result<Graph, DriverError> {
        let (mut outline, pointers) = (ptr::null_mut(), launches.pointers());
        // SAFETY: each pointer is to a local or into `launches`, from which the driver copies.
        unsafe {
            sys::cuGraphCreate(&mut outline, 0).result()?;
            let (nodes, ready) = (Vec::new(), ptr::null_mut());
            let mut graph = Graph { outline, nodes, ready, context: hold(context) };
            for number in 0..launches.len() {
                let (mut node, settings) = (ptr::null_mut(), launches.node(number, &pointers));
                let (before, count) = graph.nodes.last().map_or((ptr::null(), 0), |last| (last, 1));
                sys::cuGraphAddKernelNode_v2(&mut node, outline, before, count, &settings)
                    .result()?;
                graph.nodes.push(node);
            }
            sys::cuGraphInstantiateWithFlags(&mut graph.ready, outline, 0).result()?;
            Ok(graph)
        }
    }

    /// Changes the nodes from `old` to `new`, which have the same kernels. Launches of the graph that
    /// are already enqueued keep what they had.
    fn update(self, old: &Launches, new: &Launches) -> Result<Graph, DriverError> {
        let pointers = new.pointers();
        for number in (0..new.len()).filter(|&number| new.settings(number) != old.settings(number))
        {
            let (node, settings) = (self.nodes[number], new.node(number, &pointers));
            // SAFETY: the node is this graph's, and the driver copies the arguments.
            unsafe { sys::cuGraphExecKernelNodeSetParams_v2(self.ready, node, &settings) }
                .result()?;
        }
        Ok(self)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let Ok(_entered) = enter(&self.context) else { return };
        // SAFETY: neither is used again, and the driver lets enqueued launches finish.
        unsafe {
            if !self.ready.is_null() {
                _ = result::graph::exec_destroy(self.ready);
            }
            _ = result::graph::destroy(self.outline);
        }
    }
}

/// A sequence that has been sent before. If it has a graph, the nodes hold just these launches.
struct Known {
    graph: Option<Graph>,
    launches: Launches,
}

/// One stream's most recent sequences, the latest first.
#[derive(Default)]
pub(super) struct Graphs(Vec<Known>);

impl Graphs {
    /// Enqueues the launches, and leaves anything in their place. A graph costs as much to make as
    /// dozens of launches, so a sequence gets one only when it comes a second time.
    ///
    /// # Safety
    ///
    /// The launches are valid on `stream`, as for `Stream::launch`, and its context is current.
    pub unsafe fn submit(
        &mut self,
        launches: &mut Launches,
        stream: sys::CUstream,
        context: &Arc<CudaContext>,
    ) -> Result<(), DriverError> {
        // SAFETY: the stream is alive.
        let capture = unsafe { result::stream::is_capturing(stream) }?;
        let ready = match capture {
            sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => {
                self.ready(launches, context)
            }
            // The stream's owner is making a graph of its own, which takes kernels but no graph.
            _ => None,
        };
        let (count, as_graph) = (launches.len(), ready.is_some());
        tracing::debug!(launches = count, as_graph, kept = self.0.len(), "step");
        // SAFETY: the caller's promise, and the graph holds just those launches.
        unsafe {
            match ready {
                Some(ready) => result::graph::launch(ready, stream),
                None => launches.one_by_one(stream),
            }
        }
    }

    /// The graph that now holds `launches`, whose buffers it has traded for its earlier ones. `None`,
    /// with `launches` unchanged, if the sequence is new or the driver refuses.
    fn ready(
        &mut self,
        launches: &mut Launches,
        context: &Arc<CudaContext>,
    ) -> Option<sys::CUgraphExec> {
        let Some(found) = self.0.iter().position(|known| known.launches.has_kernels_of(launches))
        else {
            self.0.truncate(KEPT - 1);
            self.0.insert(0, Known { graph: None, launches: launches.clone() });
            return None;
        };
        self.0[..=found].rotate_right(1);
        let known = &mut self.0[0];
        let graph = match known.graph.take() {
            Some(graph) => graph.update(&known.launches, launches),
            None => Graph::new(launches, context),
        };
        let ready = known.graph.insert(graph.ok()?).ready;
        std::mem::swap(&mut known.launches, launches);
        Some(ready)
    }
}
