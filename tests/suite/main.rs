//! Tests that need nothing but the repository. Snapshots made here are simulated.

mod support;
mod text;

mod bad_input;
mod categories;
mod command_line;
mod confinement;
mod cuda_captures;
mod diff;
mod docs;
mod findings;
mod flamegraph;
mod formats;
mod gates;
mod growth;
mod late_recordings;
mod leaks;
mod library;
mod logs;
mod messages;
mod names;
mod oom_advice;
mod out_of_memory;
mod pages;
mod paths;
mod phases;
mod predictions;
mod profiler;
mod ranks;
mod reading;
mod replay;
mod replay_property;
mod run;
mod saved_state;
mod settings;
mod wrappings;
