//! Sends a step's held launches to the driver, as one CUDA graph where that pays.
//!
//! `step.rs` gathers a [`LaunchList`] and hands it to [`GraphCache::submit`]. A graph here is a
//! plain chain of kernels. It serves every list with the same kernels in the same order, because
//! changing a node's arguments or geometry costs far less than a launch. Take a time loop whose
//! step launches the kernels A, B and C:
//!
//! | Step | What is sent |
//! | --- | --- |
//! | The first | Three ordinary launches. The sequence A, B, C is remembered |
//! | The second | A graph is built from the list, and launched |
//! | Each later one | The nodes whose arguments differ are updated, and the graph is launched |

use std::{ffi::c_void, ops::Range, ptr, sync::Arc};

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::{
    Function, Geometry, Module,
    context::{KeptContext, enter, keep_alive},
};

/// How many sequences a stream remembers, and so the most graphs that it keeps.
const KEPT_SEQUENCES: usize = 32;

/// One entry of a `LaunchList`.
#[derive(Clone)]
struct HeldLaunch {
    function: sys::CUfunction,
    /// Keeps the kernel loaded. Otherwise the driver could give its handle to another kernel, and a
    /// remembered sequence would match the wrong launches.
    _module: Arc<Module>,
    geometry: Geometry,
    /// Its part of `LaunchList::starts`.
    arguments: Range<usize>,
    /// Its part of `LaunchList::bytes`.
    bytes: Range<usize>,
}

/// A sequence of launches, with copies of their arguments.
#[derive(Clone, Default)]
pub(super) struct LaunchList {
    list: Vec<HeldLaunch>,
    /// Where each argument starts in `bytes`.
    starts: Vec<usize>,
    /// The values of all arguments of all launches, back to back.
    bytes: Vec<u8>,
}

// SAFETY: the driver lets any thread use a function.
unsafe impl Send for LaunchList {}

impl LaunchList {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.starts.clear();
        self.bytes.clear();
    }

    /// Appends a launch, and copies its arguments. Returns false, with nothing added, if the driver
    /// cannot tell their sizes.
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
        self.list.push(HeldLaunch {
            function: function.raw(),
            _module: function.module().clone(),
            geometry,
            arguments: first_start..self.starts.len(),
            bytes: first_byte..self.bytes.len(),
        });
        true
    }

    fn has_same_kernels_as(&self, other: &LaunchList) -> bool {
        self.len() == other.len()
            && self.list.iter().zip(&other.list).all(|(a, b)| a.function == b.function)
    }

    /// A launch's geometry and argument bytes: all that an update of its node can change.
    fn settings(&self, number: usize) -> (Geometry, &[u8]) {
        let launch = &self.list[number];
        (launch.geometry, &self.bytes[launch.bytes.clone()])
    }

    /// A pointer to each argument of each launch.
    fn pointers(&self) -> Vec<*const c_void> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr().cast()).collect()
    }

    /// Launch `number` as the driver takes it for a graph. The result points into `pointers`, which
    /// must come from [`pointers`](Self::pointers).
    fn node(&self, number: usize, pointers: &[*const c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
        let HeldLaunch { function, geometry, ref arguments, .. } = self.list[number];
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
    /// As for `GraphCache::submit`.
    unsafe fn launch_one_by_one(&self, stream: sys::CUstream) -> Result<(), DriverError> {
        let pointers = self.pointers();
        self.list.iter().try_for_each(|HeldLaunch { function, geometry, arguments, .. }| {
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

/// A chain of kernel nodes, in both of the driver's forms.
struct Graph {
    /// The description that `executable` was made from. It is kept because an update names a node
    /// of `executable` by the node of this one.
    template: sys::CUgraph,
    /// The nodes of `template`, in the order of the launches.
    nodes: Vec<sys::CUgraphNode>,
    /// The form that can be launched. It is null only while `new` runs, or after that has failed.
    executable: sys::CUgraphExec,
    context: KeptContext,
}

// SAFETY: the driver lets any thread use a graph, one at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// Builds the chain, in which each node depends on the one before. The context must be current.
    fn new(launches: &LaunchList, context: &Arc<CudaContext>) -> Result<Graph, DriverError> {
        let (mut template, pointers) = (ptr::null_mut(), launches.pointers());
        // SAFETY: each pointer is to a local or into `launches`, from which the driver copies.
        unsafe {
            sys::cuGraphCreate(&mut template, 0).result()?;
            let (nodes, executable) = (Vec::new(), ptr::null_mut());
            let mut graph = Graph { template, nodes, executable, context: keep_alive(context) };
            for number in 0..launches.len() {
                let (mut node, settings) = (ptr::null_mut(), launches.node(number, &pointers));
                let (before, count) = graph.nodes.last().map_or((ptr::null(), 0), |last| (last, 1));
                sys::cuGraphAddKernelNode_v2(&mut node, template, before, count, &settings)
                    .result()?;
                graph.nodes.push(node);
            }
            sys::cuGraphInstantiateWithFlags(&mut graph.executable, template, 0).result()?;
            Ok(graph)
        }
    }

    /// Changes the nodes from `old` to `new`, which have the same kernels. Launches of the graph
    /// that are already enqueued keep what they had.
    fn update(self, old: &LaunchList, new: &LaunchList) -> Result<Graph, DriverError> {
        let pointers = new.pointers();
        for number in (0..new.len()).filter(|&number| new.settings(number) != old.settings(number))
        {
            let (node, settings) = (self.nodes[number], new.node(number, &pointers));
            // SAFETY: the node is this graph's, and the driver copies the arguments.
            unsafe { sys::cuGraphExecKernelNodeSetParams_v2(self.executable, node, &settings) }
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
            if !self.executable.is_null() {
                _ = result::graph::exec_destroy(self.executable);
            }
            _ = result::graph::destroy(self.template);
        }
    }
}

/// A sequence of kernels that has been sent before.
struct SeenSequence {
    /// `None` until the sequence comes a second time. Its nodes hold exactly `launches`.
    graph: Option<Graph>,
    launches: LaunchList,
}

/// One stream's most recent sequences, the latest first.
#[derive(Default)]
pub(super) struct GraphCache(Vec<SeenSequence>);

impl GraphCache {
    /// Enqueues the launches. A graph costs as much to make as dozens of launches, so a sequence
    /// gets one only when it comes a second time.
    ///
    /// Afterwards `launches` may hold an older list, and the caller must clear it.
    ///
    /// # Safety
    ///
    /// The launches are valid on `stream`, as for `Stream::launch`, and its context is current.
    pub unsafe fn submit(
        &mut self,
        launches: &mut LaunchList,
        stream: sys::CUstream,
        context: &Arc<CudaContext>,
    ) -> Result<(), DriverError> {
        // SAFETY: the stream is alive.
        let capture = unsafe { result::stream::is_capturing(stream) }?;
        let executable = match capture {
            sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => {
                self.graph_for(launches, context)
            }
            // The stream's owner is making a graph of its own, which takes kernels but no graph.
            _ => None,
        };
        let (count, as_graph) = (launches.len(), executable.is_some());
        tracing::debug!(launches = count, as_graph, kept = self.0.len(), "step");
        // SAFETY: the caller's promise, and the graph holds just those launches.
        unsafe {
            match executable {
                Some(executable) => result::graph::launch(executable, stream),
                None => launches.launch_one_by_one(stream),
            }
        }
    }

    /// Builds or updates the graph for `launches`, and returns it. To remember the list without
    /// copying it, this swaps it with the one that was remembered before.
    ///
    /// Returns `None`, with `launches` unchanged, if the sequence is new or the driver refuses.
    fn graph_for(
        &mut self,
        launches: &mut LaunchList,
        context: &Arc<CudaContext>,
    ) -> Option<sys::CUgraphExec> {
        let Some(found) =
            self.0.iter().position(|seen| seen.launches.has_same_kernels_as(launches))
        else {
            self.0.truncate(KEPT_SEQUENCES - 1);
            self.0.insert(0, SeenSequence { graph: None, launches: launches.clone() });
            return None;
        };
        self.0[..=found].rotate_right(1);
        let seen = &mut self.0[0];
        let graph = match seen.graph.take() {
            Some(graph) => graph.update(&seen.launches, launches),
            None => Graph::new(launches, context),
        };
        let executable = seen.graph.insert(graph.ok()?).executable;
        std::mem::swap(&mut seen.launches, launches);
        Some(executable)
    }
}
