//! The sizes and ranges that xrq accepts. Input past one of them gets an error that names it.

/// The largest magnitude of a coordinate, in object space and in world space: 2^56.
///
/// The triangle test multiplies two coordinate differences, and the product must stay finite.
pub const MAX_COORDINATE: f32 = (1u64 << 56) as f32;

/// The longest component of a ray's direction must be at least this: 2^-100.
pub const MIN_DIRECTION: f32 = 1.0 / MAX_DIRECTION;

/// The longest component of a ray's direction must be at most this: 2^100.
pub const MAX_DIRECTION: f32 = (1u128 << 100) as f32;

/// The most that an instance's transform, or its inverse, may stretch: 2^60. A transform that
/// shrinks more counts as singular.
pub const MAX_SCALE: f32 = (1u64 << 60) as f32;

/// A search is cut short if an instance's inverse transform takes the direction's longest component
/// below this, or above its reciprocal: 2^-120. In any space, that component must also be at least
/// this share of the origin's.
pub const MIN_OBJECT_DIRECTION: f32 = 1.0 / (1u128 << 120) as f32;

/// The most entries that a short stack can be given.
pub const MAX_STACK_ENTRIES: u32 = 256;

/// The entries of the LongStack variant's stack.
pub const LONG_STACK_ENTRIES: u32 = 32;

/// The deepest recursion that a pipeline can declare.
pub const MAX_RECURSION_DEPTH: u32 = 31;

/// The most copies of the traversal in one pipeline. A driver takes minutes over this many.
pub const MAX_INLINED_TRAVERSALS: u64 = 256;

/// The most cells in the grid of one DispatchRays.
pub const MAX_DISPATCH_CELLS: u32 = 1 << 30;

/// The most pixels on a side of a rendered picture.
pub const MAX_PICTURE_SIDE: u32 = 16384;

/// The most lights in one frame of the shadow pass.
pub const MAX_LIGHTS: usize = 64;

/// The most hits that one ray of a batch can ask for.
pub const MAX_HITS_PER_RAY: u32 = 1024;

/// The most triangles or boxes in one BLAS, inactive ones included.
pub const MAX_PRIMITIVES: usize = 1 << 25;

/// The most geometries in one BLAS.
pub const MAX_GEOMETRIES: usize = 1 << 24;

/// The most instances in one TLAS.
pub const MAX_INSTANCES: usize = 1 << 23;

/// The largest instance id or hit group contribution: both have 24 bits.
pub const MAX_INSTANCE_VALUE: u32 = (1 << 24) - 1;

/// The most bytes in one scene, and so in one BLAS: links address 2^27 rows of 16 bytes.
pub const MAX_SCENE_BYTES: u64 = 1 << 31;

/// The most triangles in all the meshes of one scene file. An instanced mesh counts once.
pub const MAX_FILE_TRIANGLES: usize = 1 << 26;

/// The most bytes that the compressed meshes of one scene file may unpack to.
pub const MAX_UNPACKED_BYTES: usize = 1 << 31;

/// The most rays in one file, or that origins and directions may broadcast to.
pub const MAX_FILE_RAYS: u64 = 1 << 36;

/// The most bytes in one array of a `.npz` file.
pub const MAX_UNZIPPED_BYTES: u64 = 1 << 34;

/// The most corners of one concave polygon, whose triangulation can take quadratic time.
pub const MAX_CONCAVE_CORNERS: usize = 1 << 16;

/// The most nodes in a glTF scene. A node with several parents counts once for each path to it.
pub const MAX_NODES: usize = 4 * MAX_INSTANCES;

/// The most levels in a glTF node hierarchy.
pub const MAX_NODE_DEPTH: usize = 1 << 16;

/// The most vertices, indices or instances that a glTF accessor may claim without storing them.
pub const MAX_UNSTORED_ELEMENTS: usize = 1 << 16;

/// The most texels along either side of an image.
pub const MAX_IMAGE_SIDE: usize = 1 << 14;

/// The most texels in all the images of one scene file.
pub const MAX_FILE_TEXELS: usize = 1 << 30;

/// The most TLASes of one scene that hardware traces. Any others are traced in software.
pub const MAX_HARDWARE_TLASES: u32 = 4;
