//! Why a block has its category, where no stack and no name shows it.

/// What a category was inferred from. `Display` gives the reason as reports word it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Evidence {
    /// Blocks that are older than the trace match the gradients in size and number.
    GradientSizes,
    /// Blocks that are older than the trace, and are never freed, repeat as the weights of layers do.
    RepeatedLayers,
    /// The optimizer replaces several tensors for each gradient, and the last of them is the weight.
    UpdateOrder,
}

impl Evidence {
    pub(crate) const ALL: [Self; 3] =
        [Self::GradientSizes, Self::RepeatedLayers, Self::UpdateOrder];

    /// As the JSON and saved states spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::GradientSizes => "gradient_sizes",
            Self::RepeatedLayers => "repeated_layers",
            Self::UpdateOrder => "update_order",
        }
    }
}
