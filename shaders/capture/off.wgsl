// The functions of record.wgsl, for a shader that records nothing.

fn xrq_capture_pixel(pixel: vec2u) {}

fn xrq_capture_tag(tag: u32) {}

fn xrq_i_on_start(q: ptr<function, XboxRayQuery>, tlas: u32, notes: u32) {}

fn xrq_i_on_result(q: ptr<function, XboxRayQuery>, notes: u32) {}

fn xrq_i_on_abort(q: ptr<function, XboxRayQuery>, link: u32) {}
