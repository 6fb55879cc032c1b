//! C: copying, decoding and saving structures.

use xrq::format::Shape;
use xrq::{Archive, ArchiveError, Builder};

use crate::harness::built::{BUILDERS, Built, archive, blas};
use crate::harness::outcome::Outcome;
use crate::harness::random::Random;
use crate::harness::trial::{Trial, runs};
use crate::truth::world::{OPAQUE, World, triangles};

fn assert_copy_traces_alike(copy: impl Fn(Archive) -> Archive) {
    let random = &mut Random::new(3);
    let (world, jobs) = (random.mixed_world(), random.mixed_jobs(60));
    let copies = Trial::new(&world, &jobs).built_by(|builder| copy(archive(&world, builder)));
    let story = |outcome: &Outcome| (outcome.hit(), outcome.order());
    for (original, copy) in runs(&world, &jobs).zip(copies.runs()) {
        assert_eq!(original.each(story), copy.each(story));
        assert_eq!(original.built.scene.size_bytes(), copy.built.scene.size_bytes());
    }
}

#[test]
fn c1_a_clone_outlives_its_source() {
    assert_copy_traces_alike(|original| original.clone());
}

/// There is no call to compact, since a build keeps no spare room.
#[test]
fn c2_a_structure_is_compact_as_it_is_built() {
    let world = World::of([triangles(Random::new(2).blob(12), OPAQUE)]);
    let built = blas(&world, 0, Builder::Runtime);
    assert_eq!(built.size_bytes(), size_of_val(built.rows()) as u64);
    assert!(built.size_bytes() <= 72 * u64::from(built.primitive_count()));
}

#[test]
fn c3_the_input_can_be_decoded_in_its_order() {
    let world = Random::new(3).mixed_world();
    for builder in BUILDERS {
        let archive = archive(&world, builder);
        for (blas, mesh) in archive.blases.iter().zip(&world.meshes) {
            let mut decoded = blas.primitives().into_iter();
            for (geometry, given) in (0..).zip(mesh) {
                for index in 0..given.triangles.len() + given.boxes.len() {
                    let primitive = decoded.next().unwrap();
                    assert_eq!((primitive.geometry, primitive.index), (geometry, index as u32));
                    assert_eq!(primitive.is_opaque, given.flags & OPAQUE != 0);
                    match primitive.shape {
                        Shape::Triangle(corners) => assert_eq!(corners, given.triangles[index]),
                        Shape::Box(bounds) => {
                            let [min, max] = given.boxes[index];
                            assert!(
                                bounds.min.abs_diff_eq(min, 1e-5)
                                    && bounds.max.abs_diff_eq(max, 1e-5)
                            );
                        }
                    }
                }
            }
            assert_eq!(decoded.next(), None);
        }
        let built = Built::from_archive(&world, builder, &archive);
        let instances = built.scene.instances(built.tlases[0]).unwrap().iter();
        let given = archive.tlases[0].0.iter().map(|instance| instance.map_blas(drop));
        assert!(instances.map(|instance| instance.map_blas(drop)).eq(given));
    }
}

#[test]
fn c4_a_saved_structure_traces_as_its_source() {
    assert_copy_traces_alike(|original| {
        Archive::from_bytes(&original.to_bytes().unwrap()).unwrap()
    });
}

#[test]
fn c5_foreign_bytes_and_other_versions_are_told_apart() {
    let bytes = archive(&Random::new(5).mixed_world(), Builder::Runtime).to_bytes().unwrap();
    let changed = |at: usize| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 0x40;
        Archive::from_bytes(&bytes).unwrap_err()
    };
    assert_eq!(changed(0), ArchiveError::Unrecognised);
    assert!(matches!(changed(8), ArchiveError::Version { .. }));
    assert_eq!(changed(bytes.len() / 2), ArchiveError::Checksum);
}
