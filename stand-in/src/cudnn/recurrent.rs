//! The functions behind `nn.LSTM`, `nn.GRU` and `nn.RNN`. The numbers of modes are those of `cudnn_adv.h`.

use std::ffi::c_int;

use super::BAD_PARAMETER;
use super::descriptors::{Descriptor, Dropout, Tensor};
use super::network::{Batch, Cell, Network, Weight};
use crate::ffi::{Handle, Out, SUCCESS, Status};
use crate::left_out::LeftOut;

succeed! { cudnnRNNForward cudnnRNNBackwardData_v8 cudnnRNNBackwardWeights_v8 }

#[unsafe(no_mangle)]
extern "C" fn cudnnSetRNNDescriptor_v8(
    network: Option<&mut Descriptor<Network>>,
    _algorithm: c_int,
    cell: c_int,
    biases: c_int,
    direction: c_int,
    _input_mode: c_int,
    data_type: c_int,
    _precision: c_int,
    _math: c_int,
    input: c_int,
    hidden: c_int,
    output: c_int,
    layers: c_int,
    dropout: Option<&Descriptor<Dropout>>,
) -> Status {
    const LSTM: c_int = 2;
    const GRU: c_int = 3;
    const INPUT_BIAS: c_int = 1;
    const BOTH_BIASES: c_int = 2;
    const RECURRENT_BIAS: c_int = 3;
    const BIDIRECTIONAL: c_int = 1;
    const FLOAT: c_int = 0;
    const DOUBLE: c_int = 1;

    let Some(network) = network else {
        return BAD_PARAMETER;
    };
    if input < 1 || hidden < 1 || output < 0 || layers < 1 {
        return BAD_PARAMETER;
    }
    network.value = Network {
        cell: match cell {
            LSTM => Cell::Lstm,
            GRU => Cell::Gru,
            _ => Cell::Plain,
        },
        element: match data_type {
            FLOAT => 4,
            DOUBLE => 8,
            _ => 2,
        },
        input: input as usize,
        hidden: hidden as usize,
        output: if output == 0 { hidden } else { output } as usize,
        layers: layers as usize,
        directions: if direction == BIDIRECTIONAL { 2 } else { 1 },
        has_input_bias: matches!(biases, INPUT_BIAS | BOTH_BIASES),
        has_recurrent_bias: matches!(biases, RECURRENT_BIAS | BOTH_BIASES),
        has_dropout: dropout.is_some_and(|dropout| dropout.value.probability > 0.0),
        data_type,
    };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetRNNDataDescriptor(
    batch: Option<&mut Descriptor<Batch>>,
    _data_type: c_int,
    layout: c_int,
    longest: c_int,
    sequences: c_int,
    _width: c_int,
    lengths: *const c_int,
) -> Status {
    const PACKED: c_int = 1;
    let Some(batch) = batch else {
        return BAD_PARAMETER;
    };
    if longest < 1 || sequences < 1 || lengths.is_null() {
        return BAD_PARAMETER;
    }
    let sequences = sequences as usize;
    let steps = if layout == PACKED {
        // SAFETY: the caller gives a length for each sequence, in host memory.
        let lengths = unsafe { std::slice::from_raw_parts(lengths, sequences) };
        lengths.iter().map(|&length| length.max(0) as usize).sum()
    } else {
        sequences * longest as usize
    };
    batch.value = Batch { sequences, steps };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetRNNWeightSpaceSize(
    _handle: Handle,
    network: Option<&Descriptor<Network>>,
    size: Out<usize>,
) -> Status {
    match network {
        Some(network) => size.answer(network.value.weight_space()),
        None => BAD_PARAMETER,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetRNNWeightParams(
    _handle: Handle,
    network: Option<&Descriptor<Network>>,
    pseudo_layer: c_int,
    _size: usize,
    weight_space: usize,
    index: c_int,
    matrix_shape: Option<&mut Descriptor<Tensor>>,
    matrix_address: Out<usize>,
    bias_shape: Option<&mut Descriptor<Tensor>>,
    bias_address: Out<usize>,
) -> Status {
    let Some(Descriptor { value: network, .. }) = network else {
        return BAD_PARAMETER;
    };
    let (pseudo_layer, index) = (pseudo_layer as usize, index as usize);
    if pseudo_layer >= network.pseudo_layers() {
        return BAD_PARAMETER;
    }
    // A weight that the network lacks has a null address and no shape.
    let describe = |weight: Option<Weight>, tensor: Option<&mut Descriptor<Tensor>>| {
        if let Some(tensor) = tensor {
            tensor.value = Tensor {
                data_type: network.data_type,
                shape: weight.map(|weight| [1, weight.rows as c_int, weight.columns as c_int]),
            };
        }
        weight.map_or(0, |weight| weight_space + weight.offset)
    };
    matrix_address.set(describe(network.matrix(pseudo_layer, index), matrix_shape));
    bias_address.answer(describe(network.bias(pseudo_layer, index), bias_shape))
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetRNNTempSpaceSizes(
    _handle: Handle,
    network: Option<&Descriptor<Network>>,
    mode: c_int,
    batch: Option<&Descriptor<Batch>>,
    workspace: Out<usize>,
    reserve_space: Out<usize>,
) -> Status {
    const INFERENCE: c_int = 0;
    let (Some(network), Some(batch)) = (network, batch) else {
        return BAD_PARAMETER;
    };
    if network.value.layers == 0 {
        return BAD_PARAMETER;
    }
    LeftOut::CudnnRecurrent.note();
    workspace.set(network.value.workspace(&batch.value));
    if mode == INFERENCE {
        return reserve_space.answer(0);
    }
    reserve_space.answer(network.value.reserve_space(&batch.value))
}
