//! The memory of a recurrent network: where its weights lie, and the space that a pass needs.
//!
//! The real cuDNN works these out on the host, so `test_stand_in.py` compares them with its answers.

use std::ffi::c_int;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Cell {
    #[default]
    Plain,
    Lstm,
    Gru,
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Cell::Plain => 1,
            Cell::Lstm => 4,
            Cell::Gru => 3,
        }
    }

    /// The vectors of the hidden size that one step keeps for the backward pass.
    fn kept_vectors(self) -> usize {
        match self {
            Cell::Plain => 1,
            Cell::Lstm => 5,
            Cell::Gru => 6,
        }
    }
}

#[derive(Default)]
pub struct Network {
    pub cell: Cell,
    /// As cuDNN numbers the types.
    pub data_type: c_int,
    /// The bytes of one number.
    pub element: usize,
    pub input: usize,
    pub hidden: usize,
    /// Less than `hidden` if an LSTM projects its state.
    pub output: usize,
    pub layers: usize,
    pub directions: usize,
    pub has_input_bias: bool,
    pub has_recurrent_bias: bool,
    pub has_dropout: bool,
}

#[derive(Default)]
pub struct Batch {
    pub sequences: usize,
    /// Over all sequences. Padding counts, unless they are packed.
    pub steps: usize,
}

/// A matrix or a bias in the weight space.
#[derive(Clone, Copy)]
pub struct Weight {
    /// In bytes.
    pub offset: usize,
    pub rows: usize,
    pub columns: usize,
}

/// cuDNN calls one direction of one layer a pseudo-layer, and numbers the matrices in each. The
/// weight space has every matrix in that order, and then every bias, with no gaps:
///
/// ```text
/// pseudo-layer 0: a matrix per gate for the input, one per gate for the state, the projection
/// pseudo-layer 1: the same
/// pseudo-layer 0: a bias per gate for the input, one per gate for the state
/// pseudo-layer 1: the same
/// ```
impl Network {
    pub fn pseudo_layers(&self) -> usize {
        self.layers * self.directions
    }

    fn projects(&self) -> bool {
        self.output < self.hidden
    }

    fn input_of(&self, pseudo_layer: usize) -> usize {
        if pseudo_layer < self.directions {
            self.input
        } else {
            self.output * self.directions
        }
    }

    /// The bytes of the matrices of all earlier pseudo-layers.
    fn matrices_before(&self, pseudo_layer: usize) -> usize {
        let gates = self.cell.gates();
        let columns = |index| {
            gates * (self.input_of(index) + self.output)
                + usize::from(self.projects()) * self.output
        };
        (0..pseudo_layer).map(columns).sum::<usize>() * self.hidden * self.element
    }

    fn biases_per_pseudo_layer(&self) -> usize {
        self.cell.gates()
            * (usize::from(self.has_input_bias) + usize::from(self.has_recurrent_bias))
    }

    /// Where the bias with this place among all biases starts.
    fn bias_offset(&self, place: usize) -> usize {
        self.matrices_before(self.pseudo_layers()) + place * self.hidden * self.element
    }

    pub fn weight_space(&self) -> usize {
        self.bias_offset(self.pseudo_layers() * self.biases_per_pseudo_layer())
    }

    pub fn matrix(&self, pseudo_layer: usize, index: usize) -> Option<Weight> {
        let gates = self.cell.gates();
        let input = self.input_of(pseudo_layer);
        let (rows, columns) = if index < gates {
            (self.hidden, input)
        } else if index < 2 * gates {
            (self.hidden, self.output)
        } else if index == 2 * gates && self.projects() {
            (self.output, self.hidden)
        } else {
            return None;
        };
        let columns_before = index.min(gates) * input + index.saturating_sub(gates) * self.output;
        Some(Weight {
            offset: self.matrices_before(pseudo_layer)
                + columns_before * self.hidden * self.element,
            rows,
            columns,
        })
    }

    pub fn bias(&self, pseudo_layer: usize, index: usize) -> Option<Weight> {
        let gates = self.cell.gates();
        let absent_before = if self.has_input_bias { 0 } else { gates };
        let place = index.checked_sub(absent_before)?;
        if place >= self.biases_per_pseudo_layer() {
            return None;
        }
        Some(Weight {
            offset: self.bias_offset(pseudo_layer * self.biases_per_pseudo_layer() + place),
            rows: self.hidden,
            columns: 1,
        })
    }

    /// What a forward pass keeps for the backward pass. cuDNN adds under 1 KiB for alignment.
    pub fn reserve_space(&self, batch: &Batch) -> usize {
        let mut per_layer = self.cell.kept_vectors() * self.hidden;
        if self.projects() {
            per_layer += self.hidden + self.output;
        }
        let between_layers = self.layers - 1;
        let per_step = self.layers * per_layer + between_layers * self.hidden;
        let mut bytes = batch.steps * self.directions * per_step * self.element;
        if self.has_dropout {
            // A bit for each output of a layer, once for each direction that reads it.
            let bits = between_layers * batch.steps * self.output * self.directions.pow(2);
            bytes += bits.div_ceil(8);
        }
        bytes
    }

    /// Scratch memory for one pass. The factors are fitted to cuDNN's answers, and are not its own rule.
    pub fn workspace(&self, batch: &Batch) -> usize {
        /// What cuDNN asks for each pseudo-layer, however small.
        const FIXED: usize = 8 << 20;
        let per_step = if self.directions == 1 {
            3 * (self.input + self.hidden)
        } else if self.layers == 1 {
            6 * self.input + (2 * self.cell.gates() + 3) * self.hidden
        } else {
            6 * self.input.max(self.hidden) + 8 * self.hidden
        };
        let per_sequence = self.pseudo_layers() * 2 * (self.cell.gates() + 1) * self.hidden;
        let numbers = batch.steps * per_step + batch.sequences * per_sequence;
        self.pseudo_layers() * FIXED + self.weight_space() + numbers * self.element
    }
}
