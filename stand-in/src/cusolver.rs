//! cuSOLVER, behind most of `torch.linalg`. Its results and its status stay on the device, so a
//! solver has nothing to do. Its workspaces are sized by rules that need a GPU, and are left out.

use std::ffi::c_int;

use crate::ffi::{Out, Status, blank_descriptor, new_library_handle};
use crate::left_out::LeftOut;

const NOT_SUPPORTED: Status = 9;

create! { new_library_handle() => cusolverDnCreate }
create! { blank_descriptor() =>
    cusolverDnCreateGesvdjInfo cusolverDnCreateParams cusolverDnCreateSyevjInfo
}

succeed! {
    cusolverDnCgeqrf cusolverDnCgesvd cusolverDnCgesvdj cusolverDnCgesvdjBatched cusolverDnCgetrf
    cusolverDnCgetrs cusolverDnCheevd cusolverDnCheevj cusolverDnCheevjBatched cusolverDnCpotrf
    cusolverDnCpotrfBatched cusolverDnCpotrs cusolverDnCpotrsBatched cusolverDnCsytrf
    cusolverDnCungqr cusolverDnCunmqr cusolverDnDestroy cusolverDnDestroyGesvdjInfo
    cusolverDnDestroyParams cusolverDnDestroySyevjInfo cusolverDnDgeqrf cusolverDnDgesvd
    cusolverDnDgesvdj cusolverDnDgesvdjBatched cusolverDnDgetrf cusolverDnDgetrs cusolverDnDorgqr
    cusolverDnDormqr cusolverDnDpotrf cusolverDnDpotrfBatched cusolverDnDpotrs
    cusolverDnDpotrsBatched cusolverDnDsyevd cusolverDnDsyevj cusolverDnDsyevjBatched
    cusolverDnDsytrf cusolverDnSetStream cusolverDnSgeqrf cusolverDnSgesvd cusolverDnSgesvdj
    cusolverDnSgesvdjBatched cusolverDnSgetrf cusolverDnSgetrs cusolverDnSorgqr cusolverDnSormqr
    cusolverDnSpotrf cusolverDnSpotrfBatched cusolverDnSpotrs cusolverDnSpotrsBatched
    cusolverDnSsyevd cusolverDnSsyevj cusolverDnSsyevjBatched cusolverDnSsytrf cusolverDnXgeev
    cusolverDnXgeqrf cusolverDnXgesvdjSetMaxSweeps cusolverDnXgesvdjSetSortEig
    cusolverDnXgesvdjSetTolerance cusolverDnXpotrf cusolverDnXpotrs cusolverDnXsyevBatched
    cusolverDnXsyevd cusolverDnXsyevjSetSortEig cusolverDnXsytrs cusolverDnZgeqrf cusolverDnZgesvd
    cusolverDnZgesvdj cusolverDnZgesvdjBatched cusolverDnZgetrf cusolverDnZgetrs cusolverDnZheevd
    cusolverDnZheevj cusolverDnZheevjBatched cusolverDnZpotrf cusolverDnZpotrfBatched
    cusolverDnZpotrs cusolverDnZpotrsBatched cusolverDnZsytrf cusolverDnZungqr cusolverDnZunmqr
}

// The approximate SVD hands its residuals to the host. The last is for sparse matrices.
refuse! { NOT_SUPPORTED =>
    cusolverDnCgesvdaStridedBatched cusolverDnCgesvdaStridedBatched_bufferSize
    cusolverDnDgesvdaStridedBatched cusolverDnDgesvdaStridedBatched_bufferSize
    cusolverDnSgesvdaStridedBatched cusolverDnSgesvdaStridedBatched_bufferSize
    cusolverDnZgesvdaStridedBatched cusolverDnZgesvdaStridedBatched_bufferSize cusolverSpCreate
}

no_workspace! { CusolverWorkspaces, c_int, after 3 =>
    cusolverDnCgesvd_bufferSize cusolverDnDgesvd_bufferSize cusolverDnSgesvd_bufferSize
    cusolverDnZgesvd_bufferSize
}
no_workspace! { CusolverWorkspaces, c_int, after 4 =>
    cusolverDnCsytrf_bufferSize cusolverDnDsytrf_bufferSize cusolverDnSsytrf_bufferSize
    cusolverDnZsytrf_bufferSize
}
no_workspace! { CusolverWorkspaces, c_int, after 5 =>
    cusolverDnCgeqrf_bufferSize cusolverDnCgetrf_bufferSize cusolverDnCpotrf_bufferSize
    cusolverDnDgeqrf_bufferSize cusolverDnDgetrf_bufferSize cusolverDnDpotrf_bufferSize
    cusolverDnSgeqrf_bufferSize cusolverDnSgetrf_bufferSize cusolverDnSpotrf_bufferSize
    cusolverDnZgeqrf_bufferSize cusolverDnZgetrf_bufferSize cusolverDnZpotrf_bufferSize
}
no_workspace! { CusolverWorkspaces, c_int, after 7 =>
    cusolverDnCheevd_bufferSize cusolverDnCheevjBatched_bufferSize cusolverDnCheevj_bufferSize
    cusolverDnCungqr_bufferSize cusolverDnDorgqr_bufferSize cusolverDnDsyevd_bufferSize
    cusolverDnDsyevjBatched_bufferSize cusolverDnDsyevj_bufferSize cusolverDnSorgqr_bufferSize
    cusolverDnSsyevd_bufferSize cusolverDnSsyevjBatched_bufferSize cusolverDnSsyevj_bufferSize
    cusolverDnZheevd_bufferSize cusolverDnZheevjBatched_bufferSize cusolverDnZheevj_bufferSize
    cusolverDnZungqr_bufferSize
}
no_workspace! { CusolverWorkspaces, c_int, after 11 =>
    cusolverDnCgesvdjBatched_bufferSize cusolverDnCunmqr_bufferSize
    cusolverDnDgesvdjBatched_bufferSize cusolverDnDormqr_bufferSize
    cusolverDnSgesvdjBatched_bufferSize cusolverDnSormqr_bufferSize
    cusolverDnZgesvdjBatched_bufferSize cusolverDnZunmqr_bufferSize
}
no_workspace! { CusolverWorkspaces, c_int, after 12 =>
    cusolverDnCgesvdj_bufferSize cusolverDnDgesvdj_bufferSize cusolverDnSgesvdj_bufferSize
    cusolverDnZgesvdj_bufferSize
}

/// The 64-bit interface gives two sizes: on the device and on the host.
macro_rules! no_workspaces {
    (after $count:tt => $($name:ident)*) => {$(
        after_parameters! { $count, $name(on_device: Out<usize>, on_host: Out<usize>) {
            LeftOut::CusolverWorkspaces.note();
            on_device.set(0);
            on_host.answer(0)
        }}
    )*};
}

no_workspaces! { after 8 => cusolverDnXpotrf_bufferSize }
no_workspaces! { after 10 => cusolverDnXgeqrf_bufferSize }
no_workspaces! { after 11 =>
    cusolverDnXsyevBatched_bufferSize cusolverDnXsyevd_bufferSize cusolverDnXsytrs_bufferSize
}
no_workspaces! { after 17 => cusolverDnXgeev_bufferSize }
