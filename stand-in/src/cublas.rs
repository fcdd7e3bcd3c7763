//! cuBLAS and cuBLASLt. PyTorch sizes and allocates their workspaces itself, so a product of
//! matrices has nothing to do.

use std::ffi::c_int;

use crate::ffi::{Handle, Out, Status, blank_descriptor, new_library_handle};

const NOT_SUPPORTED: Status = 15;

create! { new_library_handle() => cublasCreate_v2 cublasLtCreate }
create! { blank_descriptor() =>
    cublasLtMatmulDescCreate cublasLtMatmulPreferenceCreate cublasLtMatrixLayoutCreate
}

succeed! {
    cublasCdotc_v2 cublasCdotu_v2 cublasCgemmBatched cublasCgemmStridedBatched cublasCgemm_v2
    cublasCgemv_v2 cublasCgetrfBatched cublasCtrsmBatched cublasCtrsm_v2 cublasDdot_v2
    cublasDestroy_v2 cublasDgemmBatched cublasDgemmStridedBatched cublasDgemm_v2 cublasDgemv_v2
    cublasDgetrfBatched cublasDotEx cublasDtrsmBatched cublasDtrsm_v2 cublasGemmBatchedEx
    cublasGemmEx cublasGemmGroupedBatchedEx cublasGemmStridedBatchedEx cublasHgemm
    cublasHgemmStridedBatched cublasSdot_v2 cublasSetMathMode cublasSetPointerMode_v2
    cublasSetSmCountTarget cublasSetStream_v2 cublasSetWorkspace_v2 cublasSgemmBatched
    cublasSgemmEx cublasSgemmStridedBatched cublasSgemm_v2 cublasSgemv_v2 cublasSgetrfBatched
    cublasStrsmBatched cublasStrsm_v2 cublasZdotc_v2 cublasZdotu_v2 cublasZgemmBatched
    cublasZgemmStridedBatched cublasZgemm_v2 cublasZgemv_v2 cublasZgetrfBatched
    cublasZtrsmBatched cublasZtrsm_v2
}

succeed! {
    cublasLtDestroy cublasLtMatmul cublasLtMatmulDescDestroy cublasLtMatmulDescSetAttribute
    cublasLtMatmulPreferenceDestroy cublasLtMatmulPreferenceSetAttribute
    cublasLtMatrixLayoutDestroy cublasLtMatrixLayoutSetAttribute
}

/// Exports solvers for batches of small matrices. They tell the host only whether their arguments were valid.
macro_rules! batched_solver {
    (after $count:tt => $($name:ident)*) => {$(
        after_parameters! { $count, $name(bad_argument: Out<c_int>) { bad_argument.answer(0) } }
    )*};
}

batched_solver! { after 6 =>
    cublasCgeqrfBatched cublasDgeqrfBatched cublasSgeqrfBatched cublasZgeqrfBatched
}
batched_solver! { after 9 =>
    cublasCgetrsBatched cublasDgetrsBatched cublasSgetrsBatched cublasZgetrsBatched
}
batched_solver! { after 9 =>
    cublasCgelsBatched cublasDgelsBatched cublasSgelsBatched cublasZgelsBatched
}

// TunableOp's search for the fastest algorithm.
refuse! { NOT_SUPPORTED =>
    cublasLtMatmulAlgoCheck cublasLtMatmulAlgoConfigGetAttribute
    cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoInit
}

// The steps of MAGMA's solvers, many of which hand a result back to the host.
refuse! { NOT_SUPPORTED =>
    cublasCaxpy_v2 cublasCcopy_v2 cublasCgerc_v2 cublasCgeru_v2 cublasChemm_v2 cublasChemv_v2
    cublasCher2_v2 cublasCher2k_v2 cublasCher_v2 cublasCherk_v2 cublasCrot_v2 cublasCrotg_v2
    cublasCscal_v2 cublasCsrot_v2 cublasCsscal_v2 cublasCswap_v2 cublasCsymm_v2 cublasCsymv_v2
    cublasCsyr2_v2 cublasCsyr2k_v2 cublasCsyr_v2 cublasCsyrk_v2 cublasCtrmm_v2 cublasCtrmv_v2
    cublasCtrsv_v2 cublasDasum_v2 cublasDaxpy_v2 cublasDcopy_v2 cublasDger_v2 cublasDnrm2_v2
    cublasDrot_v2 cublasDrotg_v2 cublasDrotm_v2 cublasDrotmg_v2 cublasDscal_v2 cublasDswap_v2
    cublasDsymm_v2 cublasDsymv_v2 cublasDsyr2_v2 cublasDsyr2k_v2 cublasDsyr_v2 cublasDsyrk_v2
    cublasDtrmm_v2 cublasDtrmv_v2 cublasDtrsv_v2 cublasDzasum_v2 cublasDznrm2_v2
    cublasGetMatrixAsync cublasGetVectorAsync cublasIcamax_v2 cublasIcamin_v2 cublasIdamax_v2
    cublasIdamin_v2 cublasIsamax_v2 cublasIsamin_v2 cublasIzamax_v2 cublasIzamin_v2 cublasSasum_v2
    cublasSaxpy_v2 cublasScasum_v2 cublasScnrm2_v2 cublasScopy_v2 cublasSetMatrixAsync
    cublasSetVectorAsync cublasSger_v2 cublasSnrm2_v2 cublasSrot_v2 cublasSrotg_v2 cublasSrotm_v2
    cublasSrotmg_v2 cublasSscal_v2 cublasSswap_v2 cublasSsymm_v2 cublasSsymv_v2 cublasSsyr2_v2
    cublasSsyr2k_v2 cublasSsyr_v2 cublasSsyrk_v2 cublasStrmm_v2 cublasStrmv_v2 cublasStrsv_v2
    cublasZaxpy_v2 cublasZcopy_v2 cublasZdrot_v2 cublasZdscal_v2 cublasZgerc_v2 cublasZgeru_v2
    cublasZhemm_v2 cublasZhemv_v2 cublasZher2_v2 cublasZher2k_v2 cublasZher_v2 cublasZherk_v2
    cublasZrot_v2 cublasZrotg_v2 cublasZscal_v2 cublasZswap_v2 cublasZsymm_v2 cublasZsymv_v2
    cublasZsyr2_v2 cublasZsyr2k_v2 cublasZsyr_v2 cublasZsyrk_v2 cublasZtrmm_v2 cublasZtrmv_v2
    cublasZtrsv_v2
}

/// PyTorch reads a mode only to restore it, so the default will do.
#[unsafe(no_mangle)]
extern "C" fn cublasGetMathMode(_handle: Handle, mode: Out<c_int>) -> Status {
    mode.answer(0)
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetPointerMode_v2(_handle: Handle, mode: Out<c_int>) -> Status {
    mode.answer(0)
}

/// `cublasLtMatmulHeuristicResult_t`. All zeros is an algorithm that works and needs no workspace.
type Algorithm = [u8; 96];

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulAlgoGetHeuristic(
    _handle: Handle,
    _operation: Handle,
    _a: Handle,
    _b: Handle,
    _c: Handle,
    _d: Handle,
    _preference: Handle,
    _room: c_int,
    first: Out<Algorithm>,
    count: Out<c_int>,
) -> Status {
    first.set([0; _]);
    count.answer(1)
}
