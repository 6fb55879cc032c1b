//! What a caller can choose about reading a scene.

/// What is read besides the triangles. Start from the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Every triangle is solid, so no alpha mask is read.
    pub opaque: bool,
    /// Each part gets its [`Shading`](crate::model::Shading).
    pub shading: bool,
}

impl ImportOptions {
    /// Sets whether the masks are left out.
    #[must_use]
    pub fn with_opaque(self, opaque: bool) -> Self {
        Self { opaque, ..self }
    }

    /// Sets whether normals, texture coordinates and base colours are read.
    #[must_use]
    pub fn with_shading(self, shading: bool) -> Self {
        Self { shading, ..self }
    }
}
