//! Bakes opacity micromaps. A cell is solid or clear only if the full test says so at every point of it.

use glam::{Vec2, Vec3};
use rayon::prelude::*;

use super::{AlphaTexture, BuildError};
use crate::format::{MaskHeader, MaskedCorners, Micromap, ROW_BYTES, Row, RowIndex};
use crate::limits::{MAX_PRIMITIVES, MAX_SCENE_BYTES};
use crate::{AlphaMask, Coverage, Opacity};

/// A geometry's micromaps are as fine as fits in this, or else as coarse as can be.
pub(crate) const FINE_BYTES: usize = 1 << 20;

/// Cells smaller than this many texels would be mixed for the filter's sake.
const LEAST_CELL_TEXELS: f32 = 2.0;

/// How far past its edges a cell answers, in barycentrics: far more than finding it can err by.
const CELL_MARGIN: f32 = 1.0 / (1 << 14) as f32;

impl Opacity {
    /// Bakes an alpha test against a cutoff, as in glTF's `MASK` mode. `triangles` index the mask's vertices,
    /// and the mask's `image` indexes `textures`. The scene will hold the mask too, so shaders need no code
    /// for it.
    ///
    /// ```
    /// use xrq::{AlphaImage, AlphaMask, AlphaTexture, Opacity, Triangles, Wrap, glam::Vec2};
    ///
    /// let leaf = AlphaTexture::new(AlphaImage { width: 2, height: 1, texels: vec![0, 255] })?;
    /// let vertices = [Vec2::ZERO, Vec2::X, Vec2::Y].map(|uv| (uv, 1.0)).to_vec();
    /// let mask = AlphaMask { image: Some(0), vertices, cutoff: 0.5, wrap: [Wrap::Clamp; 2], nearest: false };
    /// let opacity = Opacity::from_mask(&mask, &[leaf], &[[0, 1, 2]])?;
    /// let corners = [[0.0f32, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    /// let card = Triangles::unindexed(&corners).with_opacity(&opacity);
    /// # Ok::<(), xrq::BuildError>(())
    /// ```
    pub fn from_mask(
        mask: &AlphaMask,
        textures: &[AlphaTexture],
        triangles: &[[u32; 3]],
    ) -> Result<Self, BuildError> {
        Self::from_mask_within(mask, textures, triangles, FINE_BYTES)
    }

    /// As `from_mask`, with micromaps as fine as fits in `fine_bytes`.
    pub(crate) fn from_mask_within(
        mask: &AlphaMask,
        textures: &[AlphaTexture],
        triangles: &[[u32; 3]],
        fine_bytes: usize,
    ) -> Result<Self, BuildError> {
        if mask.cutoff.is_nan() {
            return Err(BuildError::MaskCutoff);
        }
        let lacks = |item, index, count| BuildError::MaskLacks { item, index, count };
        let solid = AlphaTexture::solid();
        let texture = mask.image.map_or(Ok(&solid), |index| {
            textures.get(index).ok_or(lacks("image", index, textures.len()))
        })?;
        let corners = triangles.as_flattened().iter().map(|&index| {
            let vertex = mask.vertices.get(index as usize).map(|(uv, factor)| uv.extend(*factor));
            vertex.ok_or_else(|| lacks("vertex", index as usize, mask.vertices.len()))
        });
        let corners: Vec<_> = corners.collect::<Result<_, _>>()?;
        Self::from_corners(
            texture,
            mask.cutoff,
            MaskHeader::sampling_of(mask),
            corners.as_chunks().0,
            fine_bytes,
        )
    }

    /// Bakes holes that any function describes. `classify` gets a triangle's index and the barycentrics of
    /// the four corners of a convex region, which may reach a little past the triangle. It must answer
    /// [`Coverage::Mixed`] unless it is sure, and is then asked about smaller regions. A hit in a cell that
    /// stays mixed is a candidate, for your hook or `proceed` loop to judge.
    ///
    /// ```
    /// use xrq::{Coverage, Opacity};
    ///
    /// // Each triangle is solid where its second vertex has less than half the weight.
    /// let opacity = Opacity::from_fn(100, |_triangle, corners| {
    ///     match corners.iter().filter(|uv| uv.x < 0.5).count() {
    ///         4 => Coverage::Solid,
    ///         0 => Coverage::Clear,
    ///         _ => Coverage::Mixed,
    ///     }
    /// })?;
    /// # Ok::<(), xrq::BuildError>(())
    /// ```
    pub fn from_fn(
        triangle_count: usize,
        classify: impl Fn(usize, [Vec2; 4]) -> Coverage + Sync,
    ) -> Result<Self, BuildError> {
        let map = finest(triangle_count, false, f32::INFINITY, FINE_BYTES);
        let rows = bake(map, triangle_count, |triangle, rows| {
            fill(map, [0, 0], map.side(), rows, &|region| classify(triangle, region));
        })?;
        Ok(Self { rows: rows.into(), triangle_count, level: map.level, image: None })
    }

    /// As `from_mask`, given the texture coordinates and the factor of each triangle's vertices.
    pub(crate) fn from_corners(
        texture: &AlphaTexture,
        cutoff: f32,
        sampling: u32,
        triangles: &[[Vec3; 3]],
        fine_bytes: usize,
    ) -> Result<Self, BuildError> {
        let size = texture.size(0).as_vec2();
        let texels = |&[a, b, c]: &[Vec3; 3]| {
            [b - a, c - a]
                .map(|edge| (edge.truncate() * size).length())
                .into_iter()
                .fold(0.0, f32::max)
        };
        let longest = triangles.iter().map(texels).fold(0.0, f32::max);
        let map = finest(triangles.len(), true, longest / LEAST_CELL_TEXELS, fine_bytes);
        let mut rows = bake(map, triangles.len(), |index, rows| {
            let (corners, cells) = rows.split_at_mut(map.corner_rows() as usize);
            let after_header = map.offset(index as u32) - map.corner_rows();
            corners.copy_from_slice(&MaskedCorners::rows(triangles[index], after_header));
            let classify = |region| classify(texture, cutoff, sampling, triangles[index], region);
            fill(map, [0, 0], map.side(), cells, &classify);
        })?;
        let size = MaskHeader::size_of(&texture.image);
        rows[0] = bytemuck::cast(MaskHeader { image: RowIndex::ZERO, cutoff, size, sampling });
        let image = Some(texture.image.clone());
        Ok(Self { rows: rows.into(), triangle_count: triangles.len(), level: map.level, image })
    }

    /// Checks that it was baked for as many `triangles` as geometry number `geometry` has.
    pub(crate) fn check_count(&self, geometry: usize, triangles: usize) -> Result<(), BuildError> {
        match self.triangle_count {
            baked if baked == triangles => Ok(()),
            baked => Err(BuildError::OpacityCount { geometry, triangles, baked }),
        }
    }
}

/// The finest micromap that so many triangles can afford, of at most `side` cells across.
fn finest(triangles: usize, has_mask: bool, side: f32, fine_bytes: usize) -> Micromap {
    let map = |level| Micromap { level, has_mask };
    let fits = |map: &Micromap| {
        map.side() as f32 <= side
            && triangles <= fine_bytes / (map.cell_rows() as usize * ROW_BYTES)
    };
    (1..Micromap::LEVELS).rev().map(map).find(fits).unwrap_or(map(0))
}

/// The rows of a geometry, with `write` called for those of each triangle.
fn bake(
    map: Micromap,
    count: usize,
    write: impl Fn(usize, &mut [Row]) + Sync,
) -> Result<Vec<Row>, BuildError> {
    if count > MAX_PRIMITIVES {
        return Err(BuildError::TooManyPrimitives { count });
    }
    let length = usize::from(map.has_mask) + count * map.stride() as usize;
    let size_bytes = length as u64 * ROW_BYTES as u64;
    if size_bytes > MAX_SCENE_BYTES {
        return Err(BuildError::TooLarge { size_bytes });
    }
    let mut rows = vec![Row::default(); length];
    let triangles = rows[usize::from(map.has_mask)..].par_chunks_mut(map.stride() as usize);
    triangles.enumerate().for_each(|(index, rows)| write(index, rows));
    Ok(rows)
}

/// Fills the square of `size` cells from `[i, j]` on, dividing it for as long as it is mixed.
fn fill(
    map: Micromap,
    [i, j]: [u32; 2],
    size: u32,
    rows: &mut [Row],
    classify: &impl Fn([Vec2; 4]) -> Coverage,
) {
    let side = map.side();
    if i + j >= side {
        return;
    }
    let low = Vec2::new(i as f32, j as f32) / side as f32 - CELL_MARGIN;
    let length = size as f32 / side as f32 + 2.0 * CELL_MARGIN;
    // Of a square that the triangle's long edge crosses, only the half before that edge counts.
    let far = if i + j + size == side { 0.5 * length + 2.0 * CELL_MARGIN } else { length };
    match classify([low, low + length * Vec2::X, low + far, low + length * Vec2::Y]) {
        Coverage::Mixed if size > 1 => {
            let half = size / 2;
            for [x, y] in [[0, 0], [half, 0], [0, half], [half, half]] {
                fill(map, [i + x, j + y], half, rows, classify);
            }
        }
        coverage => {
            for (i, j) in
                (i..i + size).flat_map(|i| (j..(j + size).min(side - i)).map(move |j| (i, j)))
            {
                let (word, shift) = map.place(i, j);
                rows.as_flattened_mut()[word] |= (coverage as u32) << shift;
            }
        }
    }
}

/// What the alpha test gives in `region` of a triangle, whatever its rounding.
fn classify(
    texture: &AlphaTexture,
    cutoff: f32,
    sampling: u32,
    corners: [Vec3; 3],
    region: [Vec2; 4],
) -> Coverage {
    let points = region.map(|uv| MaskedCorners::between(corners, uv));
    let error =
        corners.iter().fold(Vec3::ZERO, |most, c| most.max(c.abs())) * (16.0 * f32::EPSILON);
    let low = points.into_iter().fold(Vec3::MAX, Vec3::min) - error;
    let high = points.into_iter().fold(Vec3::MIN, Vec3::max) + error;
    let [first, last] =
        [low, high].map(|end| (end.truncate() * texture.size(0).as_vec2() - 0.5).floor());
    // Past this, a texel's number is not exact.
    let is_exact = first.abs().max(last.abs()).cmplt(Vec2::splat((1 << 22) as f32)).all();
    if !(is_exact && points.iter().all(|point| point.is_finite())) {
        return Coverage::Mixed;
    }
    let spans = [0, 1].map(|axis| first[axis] as i64..=last[axis] as i64 + 1);
    let alphas = texture.range(spans, sampling).map(|alpha| f32::from(alpha) / 255.0);
    let products = alphas.map(|alpha| [alpha * low.z, alpha * high.z]);
    let doubt = alphas[1] * low.z.abs().max(high.z.abs()) * (16.0 * f32::EPSILON);
    match products.as_flattened() {
        all if all.iter().all(|alpha| alpha - doubt >= cutoff) => Coverage::Solid,
        all if all.iter().all(|alpha| alpha + doubt < cutoff) => Coverage::Clear,
        _ => Coverage::Mixed,
    }
}
