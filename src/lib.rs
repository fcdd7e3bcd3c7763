//! x
mod model;
mod read;
mod replay;
