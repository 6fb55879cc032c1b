//! Reading the caller's buffers, and refusing bad ones.

use fastrand::Rng;
use xrq::glam::{Affine3A, IVec3, Vec3};
use xrq::limits::{MAX_COORDINATE, MAX_GEOMETRIES, MAX_PRIMITIVES, MAX_SCENE_BYTES};
use xrq::{
    Aabb, Blas, Boxes, BuildError, BuildOptions, Indices, Triangles, VertexFormat, Vertices,
};

use super::meshes::*;
use super::structure::{Triangle, check};

/// The numbers of the triangles that get stored.
fn stored(input: Triangles, expected: &[Triangle]) -> Vec<usize> {
    let blas = Blas::build(&[input], &BuildOptions::default()).unwrap();
    check(&blas, &[expected]).present().into_iter().map(|(_, primitive)| primitive).collect()
}

fn refusal(input: Triangles) -> BuildError {
    Blas::build(&[geometry(&[UNIT]), input], &BuildOptions::default()).unwrap_err()
}

#[test]
fn b3_every_vertex_format_is_decoded() {
    use VertexFormat::*;
    // Each with the bytes of 1, and of the other value that it is tested with.
    let short = |one: u16, other: u16| [one, other].map(|value| value.to_ne_bytes().to_vec());
    let cases = [
        ([Float32x2, Float32x3], [1f32, -0.3].map(|value| value.to_ne_bytes().to_vec()), -0.3),
        ([Float16x2, Float16x4], short(0x3C00, 0xC100), -2.5),
        ([Snorm16x2, Snorm16x4], short(0x7FFF, 0x8000), -1.0),
        ([Unorm16x2, Unorm16x4], short(0xFFFF, 0x3333), 0.2),
        ([Snorm8x2, Snorm8x4], [vec![0x7F], vec![0x80]], -1.0),
        ([Unorm8x2, Unorm8x4], [vec![0xFF], vec![0x33]], 0.2),
    ];
    let decodes = |format: VertexFormat, bytes: &[u8], expected: Triangle| {
        let vertices =
            Vertices { bytes, offset_bytes: 0, stride_bytes: bytes.len() / 3, count: 3, format };
        assert_eq!(stored(Triangles::new(vertices, Indices::None), &[expected]), [0], "{format:?}");
    };
    for (formats, encoded, other) in cases {
        for (format, axes) in formats.into_iter().zip([2, 3]) {
            let components =
                (0..3).flat_map(|corner| (0..axes).map(move |axis| usize::from(axis != corner)));
            let bytes: Vec<u8> = components.flat_map(|which| encoded[which].clone()).collect();
            let expected = Vec3::AXES
                .map(|axis| Vec3::select(axis.cmpeq(Vec3::ONE), axis, Vec3::splat(other)));
            decodes(format, &bytes, expected.map(|p| if axes == 2 { p.with_z(0.0) } else { p }));
        }
    }
    decodes(
        Unorm10_10_10_2,
        bytemuck::cast_slice(&[1023u32, 1023 << 10, u32::MAX << 20]),
        Vec3::AXES,
    );
}

#[test]
fn b2_any_offset_stride_and_index_type_is_read() {
    let mut bytes = vec![0xFF; 3 + 2 * 17 + 12];
    for (i, corner) in UNIT.iter().enumerate() {
        bytes[3 + 17 * i..][..12].copy_from_slice(bytemuck::bytes_of(corner));
    }
    let vertices =
        Vertices { bytes: &bytes, offset_bytes: 3, stride_bytes: 17, ..Vertices::new(&UNIT) };
    for indices in [Indices::U16(&[2, 0, 1]), Indices::U32(&[2, 0, 1])] {
        assert_eq!(stored(Triangles::new(vertices, indices), &[[UNIT[2], UNIT[0], UNIT[1]]]), [0]);
    }
}

#[test]
fn b5_the_transform_is_baked_in() {
    let mesh = terrain(3);
    let transform = Affine3A::from_translation(Vec3::splat(0.1))
        * Affine3A::from_scale(Vec3::new(-2.0, 4.0, 0.5));
    let moved = mapped(&mesh, |p| p * Vec3::new(-2.0, 4.0, 0.5) + 0.1);
    assert_eq!(
        stored(Triangles { transform: Some(transform), ..geometry(&mesh) }, &moved).len(),
        18
    );
    assert!(
        stored(Triangles { transform: Some(Affine3A::NAN), ..geometry(&mesh) }, &[]).is_empty()
    );
}

#[test]
fn d5_only_inactive_and_exactly_degenerate_triangles_are_dropped() {
    let (far, near) = (Vec3::splat(MAX_COORDINATE), Vec3::splat(2f32.powi(-60)));
    let mesh = [
        [Vec3::ONE; 3],
        [-far, near, far],
        [Vec3::new(0.0, f32::NAN, 0.0), Vec3::X * 1e30, Vec3::Y],
        [Vec3::ZERO, Vec3::X, Vec3::new(0.0, 0.0, f32::NEG_INFINITY)],
        [-far, near.with_x(near.x.next_up()), far],
        UNIT.map(|p| p * f32::from_bits(1)),
    ];
    assert_eq!(stored(geometry(&mesh), &mesh), [4, 5]);
}

#[test]
fn collinearity_agrees_with_integer_arithmetic() {
    let mut rng = Rng::with_seed(4);
    let mut vector = |most: i32| IVec3::from([(); 3].map(|()| rng.i32(-most..=most)));
    let nearly_a_line = |i: i32| {
        let (a, step) = (vector(1 << 22), vector(1 << 20));
        [a, a + step * 3, a - step * 5 + vector(i % 2)]
    };
    let exact: Vec<_> = (0..2000).map(nearly_a_line).collect();
    let has_area = |&i: &usize| {
        let [a, b, c] = exact[i].map(|p| p.as_i64vec3());
        (b - a).cross(c - a).to_array() != [0; 3]
    };
    let mesh: Vec<_> = exact.iter().map(|corners| corners.map(|p| p.as_vec3())).collect();
    assert_eq!(stored(geometry(&mesh), &mesh), Vec::from_iter((0..2000).filter(has_area)));
}

#[test]
fn the_first_index_past_the_vertices_is_named() {
    let mut indices = vec![[0u32, 1, 2]; 20_000];
    (indices[4095][1], indices[4096][0], indices[19_000][2]) = (900, 3, u32::MAX);
    let error = refusal(Triangles::indexed(&UNIT, &indices));
    assert_eq!(
        error,
        BuildError::IndexOutOfRange { geometry: 1, triangle: 4095, index: 900, count: 3 }
    );
    assert_eq!(error.to_string(), "geometry 1, triangle 4095: index 900 is past the 3 vertices");
}

#[test]
fn short_buffers_are_refused_without_overflow() {
    let (whole, huge) = (Vertices::new(&UNIT), usize::MAX as u128);
    for (vertices, needed_bytes) in [
        (Vertices { offset_bytes: 1, ..whole }, 37),
        (Vertices { count: 4, ..whole }, 48),
        (
            Vertices {
                offset_bytes: usize::MAX,
                stride_bytes: usize::MAX,
                count: usize::MAX,
                ..whole
            },
            huge * huge + 12,
        ),
    ] {
        let error = refusal(Triangles::new(vertices, Indices::U16(&[0, 1, 2])));
        assert_eq!(error, BuildError::BufferTooShort { geometry: 1, needed_bytes, size_bytes: 36 });
    }
    assert_eq!(
        Blas::build_boxes(
            &[Boxes { count: 2, bytes: bytemuck::cast_slice(&UNIT), ..Boxes::new(&[Aabb::EMPTY]) }],
            &BuildOptions::default()
        ),
        Err(BuildError::BufferTooShort { geometry: 0, needed_bytes: 48, size_bytes: 36 })
    );
}

#[test]
fn corners_must_come_in_threes() {
    for input in [Triangles::indexed(&UNIT, &[0u16, 1]), Triangles::unindexed(&UNIT[..2])] {
        assert_eq!(refusal(input), BuildError::IncompleteTriangle { geometry: 1, count: 2 });
    }
}

#[test]
fn coordinates_beyond_the_limit_are_refused() {
    let value = -MAX_COORDINATE.next_up();
    let scaled = Triangles {
        transform: Some(Affine3A::from_scale(Vec3::splat(value))),
        ..geometry(&[UNIT])
    };
    assert_eq!(
        refusal(scaled),
        BuildError::CoordinateOutOfRange { geometry: 1, primitive: 0, value }
    );
    assert_eq!(
        Blas::build_boxes(
            &[Boxes::new(&[Aabb::new([-3e38; 3], [3e38; 3])])],
            &BuildOptions::default()
        ),
        Err(BuildError::CoordinateOutOfRange { geometry: 0, primitive: 0, value: -3e38 })
    );
}

#[test]
fn b8_too_many_primitives_are_refused_at_once() {
    let repeated = |count| Vertices { stride_bytes: 0, count, ..Vertices::new(&UNIT) };
    let error = refusal(Triangles::new(repeated(3 * MAX_PRIMITIVES), Indices::None));
    assert_eq!(error, BuildError::TooManyPrimitives { count: MAX_PRIMITIVES + 1 });
    let boxes = Boxes { stride_bytes: 0, count: usize::MAX, ..Boxes::new(&[Aabb::EMPTY]) };
    let error = Blas::build_boxes(&[boxes; 2], &BuildOptions::default());
    assert_eq!(error, Err(BuildError::TooManyPrimitives { count: usize::MAX }));
    assert_eq!(
        Blas::max_size_bytes(usize::MAX, MAX_GEOMETRIES + 1, &BuildOptions::offline()),
        MAX_SCENE_BYTES
    );
}

#[test]
fn the_split_budget_must_be_finite_and_not_negative() {
    for split_budget in [-0.5, f32::NAN, f32::INFINITY] {
        let result = Blas::build(&[], &BuildOptions { split_budget, ..BuildOptions::offline() });
        assert!(matches!(result, Err(BuildError::InvalidSplitBudget { .. })));
    }
}

fn only_triangle(triangles: Triangles<'_>) -> [[f32; 3]; 3] {
    let blas = Blas::build(&[triangles], &BuildOptions::default()).unwrap();
    let [xrq::format::Primitive { shape: xrq::format::Shape::Triangle(corners), .. }] =
        blas.primitives()[..]
    else {
        panic!("it has not one triangle");
    };
    corners.map(Into::into)
}

#[test]
fn positions_in_f64_are_transformed_and_then_rounded() {
    let unit = [[0f64, 0., 0.], [1., 0., 0.], [0., 1., 0.]];
    let expected = [[0f32, 0., 0.], [1., 0., 0.], [0., 1., 0.]];
    assert_eq!(only_triangle(Triangles::unindexed(&unit)), expected);

    let surveyed = unit.map(|p| xrq::glam::DVec3::from(p) * 0.125 + 4_000_000.062_5);
    let transform = Some(xrq::glam::Affine3A::from_translation(Vec3::splat(-4e6)));
    let shifted = only_triangle(Triangles { transform, ..Triangles::unindexed(&surveyed) });
    assert_eq!(shifted, expected.map(|p| p.map(|x| x * 0.125 + 0.0625)));

    let vast = unit.map(|p| p.map(|x| x * 1e300));
    let refused = Blas::build(&[Triangles::unindexed(&vast)], &BuildOptions::default());
    assert!(matches!(refused, Err(BuildError::CoordinateOutOfRange { .. })), "{refused:?}");
}

#[test]
fn a_vertex_type_says_where_its_position_is() {
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    struct Coloured([u32; 2], [f64; 3]);
    impl xrq::Vertex for Coloured {
        const FORMAT: xrq::VertexFormat = xrq::VertexFormat::Float64x3;
        const OFFSET_BYTES: usize = 8;
    }
    let vertices = UNIT.map(|p| Coloured([7; 2], p.as_dvec3().into()));
    assert_eq!(only_triangle(Triangles::unindexed(&vertices)), UNIT.map(<[f32; 3]>::from));
}

#[test]
fn whatever_a_build_leaves_out_is_counted() {
    let mut corners = [UNIT; 5];
    (corners[0][1].x, corners[1][2].z, corners[3][0]) = (f32::NAN, f32::INFINITY, UNIT[1]);
    let geometries = [Triangles::unindexed(corners.as_flattened()); 2];
    for (options, count) in
        [(BuildOptions::default(), 6), (BuildOptions::offline(), 6), (BuildOptions::updatable(), 4)]
    {
        assert_eq!(Blas::build(&geometries, &options).unwrap().inactive_count(), count);
    }
    let boxes = [Aabb::new(Vec3::NAN, Vec3::ONE), Aabb::new(Vec3::ZERO, Vec3::ONE)];
    let blas = Blas::build_boxes(&[Boxes::new(&boxes)], &BuildOptions::default()).unwrap();
    assert_eq!(blas.inactive_count(), 1);
}
