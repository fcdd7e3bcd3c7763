//! The CUDA driver, `libcuda`. Its error codes are the runtime's.

mod contexts;
mod entry_points;
mod kernels;
mod memory;

use crate::runtime::errors::NOT_SUPPORTED;

// Memory that other processes or devices share.
refuse! { NOT_SUPPORTED =>
    cuMemExportToShareableHandle cuMemImportFromShareableHandle cuMemRetainAllocationHandle
    cuMemGetAllocationPropertiesFromHandle cuMemGetAddressRange cuMemGetAddressRange_v2
    cuMulticastAddDevice cuMulticastBindMem cuMulticastCreate cuMulticastGetGranularity
    cuMulticastUnbind cuIpcGetMemHandle cuIpcOpenMemHandle_v2 cuIpcCloseMemHandle
}

// Parts of a device, and work that does not go through the runtime.
refuse! { NOT_SUPPORTED =>
    cuCtxCreate_v2 cuCtxFromGreenCtx cuDevResourceGenerateDesc cuDevSmResourceSplitByCount
    cuDeviceGetDevResource cuGreenCtxCreate cuGreenCtxDestroy cuGreenCtxStreamCreate
    cuMemAlloc_v2 cuMemAllocAsync cuMemAllocManaged cuMemFree_v2 cuMemcpyDtoH_v2
    cuMemcpyHtoD_v2 cuStreamCreate cuEventCreate cuLinkAddData_v2 cuLinkComplete cuLinkCreate_v2
}
