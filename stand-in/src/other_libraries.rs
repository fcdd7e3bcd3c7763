//! The libraries that are not covered at all. They size their own workspaces, which PyTorch then
//! allocates, so any answer would be a guess. Each is refused where it makes its first handle.

use crate::ffi::Status;

const CUSPARSE_NOT_SUPPORTED: Status = 10;
const CURAND_INITIALIZATION_FAILED: Status = 203;

refuse! { CUSPARSE_NOT_SUPPORTED => cusparseCreate cusparseLtInit }
refuse! { CURAND_INITIALIZATION_FAILED => curandCreateGenerator }
