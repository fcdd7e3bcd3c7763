//! cuDNN. A convolution or attention gets one plan, with no workspace: the real sizes come from
//! heuristics that only run on a GPU. The real library still gives its version and error texts.

mod descriptors;
mod network;
mod recurrent;

use std::ffi::c_int;

use crate::ffi::{AnyOut, Handle, Out, SUCCESS, Status, blank_descriptor, new_library_handle};
use crate::left_out::LeftOut;

const BAD_PARAMETER: Status = 2000;
const NOT_SUPPORTED: Status = 3000;

create! { new_library_handle() => cudnnCreate }
create! { blank_descriptor() =>
    cudnnCreateActivationDescriptor cudnnCreateCTCLossDescriptor cudnnCreateConvolutionDescriptor
    cudnnCreateFilterDescriptor cudnnCreatePoolingDescriptor cudnnCreateSpatialTransformerDescriptor
}

succeed! {
    cudnnBackendDestroyDescriptor cudnnBackendFinalize cudnnBackendSetAttribute
    cudnnBatchNormalizationBackwardEx cudnnBatchNormalizationForwardInference
    cudnnBatchNormalizationForwardTrainingEx cudnnDestroy cudnnDestroyActivationDescriptor
    cudnnDestroyCTCLossDescriptor cudnnDestroyConvolutionDescriptor cudnnDestroyFilterDescriptor
    cudnnDestroyPoolingDescriptor cudnnDestroySpatialTransformerDescriptor cudnnPoolingForward
    cudnnSetActivationDescriptor cudnnSetConvolutionGroupCount cudnnSetConvolutionMathType
    cudnnSetConvolutionNdDescriptor cudnnSetFilterNdDescriptor cudnnSetPooling2dDescriptor
    cudnnSetSpatialTransformerNdDescriptor cudnnSetStream cudnnSetTensorNdDescriptor
    cudnnSpatialTfGridGeneratorBackward cudnnSpatialTfGridGeneratorForward
    cudnnSpatialTfSamplerBackward cudnnSpatialTfSamplerForward
}

succeed! {
    cudnnCTCLoss cudnnCTCLoss_v8 cudnnSetCTCLossDescriptorEx cudnnSetCTCLossDescriptor_v9
}
no_workspace! { CudnnWorkspaces, usize, after 8 => cudnnGetCTCLossWorkspaceSize }
no_workspace! { CudnnWorkspaces, usize, after 5 => cudnnGetCTCLossWorkspaceSize_v8 }

// PyTorch uses the old interface for convolutions only when it is told to.
refuse! { NOT_SUPPORTED =>
    cudnnConvolutionBackwardData cudnnConvolutionBackwardFilter
    cudnnConvolutionBiasActivationForward cudnnConvolutionForward
    cudnnFindConvolutionBackwardDataAlgorithmEx cudnnFindConvolutionBackwardFilterAlgorithmEx
    cudnnFindConvolutionForwardAlgorithmEx cudnnGetConvolutionBackwardDataAlgorithm_v7
    cudnnGetConvolutionBackwardDataWorkspaceSize cudnnGetConvolutionBackwardFilterAlgorithm_v7
    cudnnGetConvolutionBackwardFilterWorkspaceSize cudnnGetConvolutionForwardAlgorithm_v7
    cudnnGetConvolutionForwardWorkspaceSize cudnnGetFilterNdDescriptor
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetStream(_handle: Handle, stream: Out<Handle>) -> Status {
    stream.answer(0)
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendCreateDescriptor(_kind: c_int, descriptor: Out<Handle>) -> Status {
    descriptor.answer(blank_descriptor())
}

/// Runs a convolution or attention.
#[unsafe(no_mangle)]
extern "C" fn cudnnBackendExecute() -> Status {
    LeftOut::CudnnWorkspaces.note();
    SUCCESS
}

const HEURISTIC_RESULTS: c_int = 202;
const ENGINE_OF_CONFIGURATION: c_int = 300;
const ENGINE_COUNT: c_int = 802;
const TYPE_INT64: c_int = 3;
const TYPE_INT32: c_int = 23;

/// Numbers are 0 and lists are empty, except that there is one engine with one configuration.
#[unsafe(no_mangle)]
extern "C" fn cudnnBackendGetAttribute(
    _descriptor: Handle,
    attribute: c_int,
    element_type: c_int,
    room: i64,
    count: Out<i64>,
    first: AnyOut,
) -> Status {
    // The caller makes the descriptors for these itself, and they stay blank.
    if matches!(attribute, HEURISTIC_RESULTS | ENGINE_OF_CONFIGURATION) {
        return count.answer(1);
    }
    if room < 1 {
        return count.answer(0);
    }
    // SAFETY: the caller names the type of the elements, and has room for one.
    unsafe {
        match element_type {
            TYPE_INT64 => first.of::<i64>().set((attribute == ENGINE_COUNT).into()),
            TYPE_INT32 => first.of::<i32>().set(0),
            _ => return count.answer(0),
        }
    }
    count.answer(1)
}

/// The mode that PyTorch picks for channels-last tensors. Batch norm needs space in no other.
const SPATIAL_PERSISTENT: c_int = 2;

/// Exports a function that gives a size of 0 through the parameter after those that are named.
macro_rules! batch_norm_space {
    ($name:ident($($parameter:ident),*)) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            _handle: Handle,
            mode: c_int,
            _operations: c_int,
            $($parameter: Handle,)*
            size: Out<usize>,
        ) -> Status {
            if mode == SPATIAL_PERSISTENT {
                LeftOut::CudnnWorkspaces.note();
            }
            size.answer(0)
        }
    };
}

batch_norm_space! {
    cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(_x, _z, _y, _scale, _activation)
}
batch_norm_space! {
    cudnnGetBatchNormalizationBackwardExWorkspaceSize(_x, _y, _dy, _dz, _dx, _scale, _activation)
}
batch_norm_space! { cudnnGetBatchNormalizationTrainingExReserveSpaceSize(_activation, _x) }
