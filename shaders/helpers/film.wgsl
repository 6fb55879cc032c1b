// The shader's side of a `Film`: camera rays, well-spread random numbers, and the sum of samples.

struct XrqFilm {
    eye: vec3f,
    corner: vec3f,
    across: vec3f,
    down: vec3f,
    size: vec2u,
    first_row: u32,
    first_sample: u32,
}

@group(0) @binding(1) var<uniform> xrq_i_film: XrqFilm;
// The sum of each pixel's colours, and how many there are.
@group(0) @binding(2) var<storage, read_write> xrq_i_film_sums: array<vec4f>;

/// One sample of one pixel.
struct XrqFilmSample {
    ray: XrqRay,
    /// Two numbers from 0 up to 1, which spread evenly over a pixel's samples.
    random: vec2f,
    /// A random word, for `xrq_random`.
    seed: u32,
}

fn xrq_i_film_hash(word: u32) -> u32 {
    var x = (word ^ (word >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

/// Two more numbers from 0 up to 1.
fn xrq_random(seed: ptr<function, u32>) -> vec2f {
    *seed += 0x9e3779b9u;
    let word = xrq_i_film_hash(*seed);
    return vec2f(vec2(word & 0xffffu, word >> 16u)) / 65536.0;
}

/// The next sample of the pixel at `@builtin(global_invocation_id)`.
fn xrq_film_sample(id: vec3u) -> XrqFilmSample {
    let pixel = vec2(min(id.x, xrq_i_film.size.x - 1u), id.y + xrq_i_film.first_row);
    let index = xrq_i_film.first_sample + u32(xrq_i_film_sums[id.y * xrq_i_film.size.x + pixel.x].w);
    let seed = xrq_i_film_hash(pixel.y * xrq_i_film.size.x + pixel.x + 1u);

    // Two lattices of irrational slope, shifted at random in each pixel so that no bands form.
    let shift = vec4(seed, seed << 16u, xrq_i_film_hash(seed), xrq_i_film_hash(seed) << 16u);
    let point = vec4f((shift + index * vec4(0x6a09e667u, 0xbb67ae85u, 0xc13fa9a9u, 0x91e10da5u)) >> vec4(8u)) * exp2(-24f);
    let at = vec2f(pixel) + point.xy;
    let direction = normalize(xrq_i_film.corner + xrq_i_film.across * at.x + xrq_i_film.down * at.y);
    return XrqFilmSample(XrqRay(xrq_i_film.eye, 0.0, direction, exp2(127f)), point.zw, xrq_i_film_hash(seed + index));
}

/// Adds a sample's linear colour to its pixel. Call it exactly once in each invocation.
fn xrq_film_add(id: vec3u, colour: vec3f) {
    if id.x < xrq_i_film.size.x {
        xrq_i_film_sums[id.y * xrq_i_film.size.x + id.x] += vec4(colour, 1.0);
    }
}

/// A unit vector, all being equally likely.
fn xrq_sphere_direction(random: vec2f) -> vec3f {
    let height = 1.0 - 2.0 * random.x;
    let angle = 6.2831853 * random.y;
    return vec3(sqrt(1.0 - height * height) * vec2(cos(angle), sin(angle)), height);
}

/// A unit vector on the side of `normal`, as likely as its cosine with it.
fn xrq_cosine_direction(normal: vec3f, random: vec2f) -> vec3f {
    return normalize(normal + 0.9999 * xrq_sphere_direction(random));
}
