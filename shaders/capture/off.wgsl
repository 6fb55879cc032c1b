// Lets a shader keep its labels while nothing records them.

fn xrq_capture_pixel(pixel: vec2u) {}

fn xrq_capture_tag(tag: u32) {}
