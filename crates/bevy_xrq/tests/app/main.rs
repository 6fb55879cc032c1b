//! Headless Bevy applications, whose pictures are compared with the CPU tracer.
//!
//! With `XRQ_PICTURES` set to a directory, they save there each picture that they check.

mod assets;
mod cameras;
mod entities;
mod host_time;
mod lights;
mod oracle;
mod props;
mod shaders;
mod stage;
mod upkeep;
