//! cuFFT, behind `torch.fft` and `torch.stft`. A plan's workspace is chosen on a GPU, and is left out.

use std::ffi::c_int;

use crate::ffi::{Out, Status};

const NOT_SUPPORTED: Status = 16;

succeed! { cufftDestroy cufftSetAutoAllocation cufftSetStream cufftSetWorkArea cufftXtExec }
no_workspace! { CufftWorkspaces, usize, after 12 => cufftXtMakePlanMany }

// These plans allocate for themselves, outside PyTorch's allocator.
refuse! { NOT_SUPPORTED => cufftPlanMany cufftPlan1d cufftPlan2d cufftPlan3d }

/// A plan has no state, so all have the same number.
#[unsafe(no_mangle)]
extern "C" fn cufftCreate(plan: Out<c_int>) -> Status {
    plan.answer(1)
}
