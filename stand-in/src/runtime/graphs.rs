//! Capturing graphs. PyTorch allocates during the capture, so a replay has nothing to do.

use std::ffi::c_int;

use super::errors::{ILLEGAL_STATE, fail};
use crate::device::state;
use crate::ffi::{Handle, Out, SUCCESS, Status, new_handle};

succeed! {
    cudaGraphDestroy cudaGraphExecDestroy cudaGraphLaunch cudaGraphUpload
    cudaGraphRetainUserObject cudaUserObjectRelease cudaThreadExchangeStreamCaptureMode
}
create! { new_handle() => cudaGraphInstantiate cudaGraphInstantiateWithFlags cudaUserObjectCreate }

#[unsafe(no_mangle)]
extern "C" fn cudaStreamBeginCapture(stream: Handle) -> Status {
    state().streams.begin_capture(stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamEndCapture(stream: Handle, result: Out<Handle>) -> Status {
    match state().streams.end_capture(stream) {
        Some(graph) => result.answer(graph),
        None => fail(ILLEGAL_STATE),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaStreamIsCapturing(stream: Handle, status: Out<c_int>) -> Status {
    status.answer(state().streams.capture(stream).is_some().into())
}

/// CUDA 12's form of the function.
#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<c_int>,
    id: Out<usize>,
    graph: Out<Handle>,
    dependencies: Out<usize>,
    dependency_count: Out<usize>,
) -> Status {
    let capture = state().streams.capture(stream);
    id.set(capture.unwrap_or(0));
    graph.set(capture.unwrap_or(0));
    dependencies.set(0);
    dependency_count.set(0);
    status.answer(capture.is_some().into())
}

/// CUDA 13's form of the function.
#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetCaptureInfo(
    stream: Handle,
    status: Out<c_int>,
    id: Out<usize>,
    graph: Out<Handle>,
    dependencies: Out<usize>,
    edges: Out<usize>,
    dependency_count: Out<usize>,
) -> Status {
    edges.set(0);
    cudaStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, dependency_count)
}

/// The same form, under its name in CUDA 12.
#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Out<c_int>,
    id: Out<usize>,
    graph: Out<Handle>,
    dependencies: Out<usize>,
    edges: Out<usize>,
    count: Out<usize>,
) -> Status {
    cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, edges, count)
}

/// Every graph has one node, since PyTorch warns of a graph with none.
#[unsafe(no_mangle)]
extern "C" fn cudaGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
    nodes.set(graph);
    count.answer(1)
}
