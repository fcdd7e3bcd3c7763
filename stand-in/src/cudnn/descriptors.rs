//! The descriptors whose contents decide a size. All others stay blank.

use std::ffi::c_int;

use super::BAD_PARAMETER;
use super::network::{Batch, Network};
use crate::device::gpu::gpu;
use crate::ffi::{Handle, Out, SUCCESS, Status};

#[repr(C)]
pub struct Descriptor<T> {
    /// What the real library finds, if a function that is not replaced is given this descriptor.
    blank: [u128; 64],
    pub value: T,
}

/// Exports the functions that make and destroy a descriptor of `$kind`.
macro_rules! descriptor {
    ($kind:ty: $create:ident $destroy:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $create(result: Out<Box<Descriptor<$kind>>>) -> Status {
            result.answer(Box::new(Descriptor {
                blank: [0; _],
                value: <$kind>::default(),
            }))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $destroy(_descriptor: Option<Box<Descriptor<$kind>>>) -> Status {
            SUCCESS
        }
    };
}

descriptor! { Network: cudnnCreateRNNDescriptor cudnnDestroyRNNDescriptor }
descriptor! { Batch: cudnnCreateRNNDataDescriptor cudnnDestroyRNNDataDescriptor }
descriptor! { Dropout: cudnnCreateDropoutDescriptor cudnnDestroyDropoutDescriptor }
descriptor! { Tensor: cudnnCreateTensorDescriptor cudnnDestroyTensorDescriptor }

#[derive(Default)]
pub struct Dropout {
    pub probability: f32,
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetDropoutDescriptor(
    dropout: Option<&mut Descriptor<Dropout>>,
    _handle: Handle,
    probability: f32,
) -> Status {
    let Some(dropout) = dropout else {
        return BAD_PARAMETER;
    };
    dropout.value = Dropout { probability };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudnnRestoreDropoutDescriptor(
    dropout: Option<&mut Descriptor<Dropout>>,
    handle: Handle,
    probability: f32,
) -> Status {
    cudnnSetDropoutDescriptor(dropout, handle, probability)
}

/// An estimate of a few MiB: a 48-byte random generator for 1,024 threads of each multiprocessor.
#[unsafe(no_mangle)]
extern "C" fn cudnnDropoutGetStatesSize(_handle: Handle, size: Out<usize>) -> Status {
    size.answer(gpu().multiprocessors as usize * 1024 * 48)
}

/// PyTorch reads back only the descriptors that `cudnnGetRNNWeightParams` fills in.
#[derive(Default)]
pub struct Tensor {
    pub data_type: c_int,
    pub shape: Option<[c_int; 3]>,
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetTensorNdDescriptor(
    tensor: Option<&Descriptor<Tensor>>,
    room: c_int,
    data_type: Out<c_int>,
    rank: Out<c_int>,
    shape: Out<[c_int; 3]>,
    strides: Out<[c_int; 3]>,
) -> Status {
    let Some(tensor) = tensor else {
        return BAD_PARAMETER;
    };
    let Some([count, rows, columns]) = tensor.value.shape else {
        return rank.answer(0);
    };
    if room < 3 {
        return BAD_PARAMETER;
    }
    data_type.set(tensor.value.data_type);
    shape.set([count, rows, columns]);
    strides.set([rows.saturating_mul(columns), columns, 1]);
    rank.answer(3)
}
