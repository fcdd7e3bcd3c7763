//! The CUDA runtime, `libcudart`.

mod binaries;
mod devices;
pub mod errors;
pub mod graphs;
mod kernels;
pub mod memory;
mod properties;
mod streams;

use errors::{NOT_SUPPORTED, fail};

// Memory that other processes share, or that the driver pools by itself.
refuse! { fail(NOT_SUPPORTED) =>
    cudaIpcCloseMemHandle cudaIpcGetEventHandle cudaIpcGetMemHandle cudaIpcOpenEventHandle
    cudaIpcOpenMemHandle
    cudaMallocAsync cudaMallocFromPoolAsync cudaFreeAsync cudaDeviceGetDefaultMemPool
    cudaMemPoolCreate cudaMemPoolGetAttribute cudaMemPoolSetAccess cudaMemPoolSetAttribute
    cudaMemPoolTrimTo cudaDeviceGetGraphMemAttribute cudaDeviceSetGraphMemAttribute
    cudaMallocPitch cudaMalloc3D cudaMallocArray cudaDeviceEnablePeerAccess
}

// Graphs that are built or inspected node by node, and libraries of kernels.
refuse! { fail(NOT_SUPPORTED) =>
    cudaGraphAddNode cudaGraphConditionalHandleCreate cudaGraphDebugDotPrint
    cudaGraphNodeGetDependencies cudaStreamBeginCaptureToGraph
    cudaStreamUpdateCaptureDependencies
    cudaLibraryGetGlobal cudaLibraryGetKernelCount cudaLibraryGetManaged
    cudaLibraryGetUnifiedFunction
}
