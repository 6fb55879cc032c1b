//! The forms in which a call takes a transform.

use glam::{Affine3A, Mat4, Vec4};

/// A transform from object space to world space, in any of these types. `M` is a marker that the compiler
/// infers, so you never write it.
///
/// | Type | Layout |
/// |---|---|
/// | `Affine3A`, and all that converts into it | |
/// | `[[f32; 4]; 3]` | Three rows, each ending in its translation, as in DXR and Vulkan |
/// | `[[f32; 3]; 4]` | Four columns, the last being the translation: any glam's `Affine3A::to_cols_array_2d` |
/// | `[[f32; 4]; 4]`, `[f32; 16]`, `Mat4` | Four columns, as glam, nalgebra, cgmath and glTF give them |
///
/// A 4x4 matrix whose last row is not (0, 0, 0, 1) is not affine, and was most likely given by rows. It is
/// converted to NaN, so its instance is never hit and is listed as inactive.
pub trait Transform<M> {
    /// The same transform in xrq's own type.
    fn to_affine(self) -> Affine3A;
}

/// The `M` of glam's own conversions.
#[derive(Debug)]
pub enum Converted {}

/// The `M` of matrices.
#[derive(Debug)]
pub enum Matrix {}

impl<T: Into<Affine3A>> Transform<Converted> for T {
    fn to_affine(self) -> Affine3A {
        self.into()
    }
}

impl Transform<Matrix> for Mat4 {
    fn to_affine(self) -> Affine3A {
        // A matrix that came from an inversion has rounding errors in its last row.
        if self.row(3).abs_diff_eq(Vec4::W, 1e-5) {
            Affine3A::from_mat4(self)
        } else {
            Affine3A::NAN
        }
    }
}

impl Transform<Matrix> for [[f32; 4]; 4] {
    fn to_affine(self) -> Affine3A {
        Mat4::from_cols_array_2d(&self).to_affine()
    }
}

impl Transform<Matrix> for [f32; 16] {
    fn to_affine(self) -> Affine3A {
        Mat4::from_cols_array(&self).to_affine()
    }
}

impl Transform<Matrix> for [[f32; 3]; 4] {
    fn to_affine(self) -> Affine3A {
        Affine3A::from_cols_array_2d(&self)
    }
}

impl Transform<Matrix> for [[f32; 4]; 3] {
    fn to_affine(self) -> Affine3A {
        [0, 1, 2, 3].map(|column| self.map(|row| row[column])).to_affine()
    }
}
