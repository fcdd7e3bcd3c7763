//! A stand-in for CUDA. It hands out addresses with no memory behind them and runs no kernel,
//! so that PyTorch's real allocator runs with no GPU. See `docs/predictions.md`.
//!
//! `device` is the model of the GPU. Every other module but `ffi`, `left_out` and `uncovered`
//! exports the functions of one NVIDIA library. Nothing runs at load time.
//!
//! # The contract behind every `unsafe`
//!
//! Each `#[unsafe(no_mangle)]` function replaces the NVIDIA function of that name, on purpose.
//! Its caller is C code that keeps to NVIDIA's header: a pointer is null or valid for the
//! documented use, and a string ends in a zero byte. A function may leave out trailing
//! parameters that it does not read, since the caller removes the arguments in the C calling
//! conventions of Linux. The wrappers in `ffi` can only be made by such a caller.

#![allow(non_snake_case)]

#[macro_use]
mod ffi;
#[macro_use]
mod left_out;
#[macro_use]
mod uncovered;

mod cublas;
mod cudnn;
mod cufft;
mod cupti;
mod cusolver;
mod device;
mod driver;
mod nccl;
mod nvml;
mod other_libraries;
mod runtime;
