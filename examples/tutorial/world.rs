//! What the renderer draws: the built-in scene, with one material for each mesh and a few things that move.

use xrq::glam::{Affine3A, Vec3, vec3};
use xrq::model::{Camera, Mesh, Model, Placement};

/// The built-in scene's meshes: the floor, steps and knot; the balls; the palms.
const CENTRE: usize = 0;
const BALL: usize = 4;
const PALM: usize = 5;
const KNOT: (usize, usize) = (CENTRE, 2);

pub struct World {
    /// Each mesh has one part, and the material of its own number.
    pub model: Model,
    pub colours: Vec<Vec3>,
    /// The placements that move, each with its transform at rest and whether it is a ball.
    movers: Vec<(usize, Affine3A, bool)>,
}

impl World {
    pub fn new(built_in: Model, has_palms: bool) -> Self {
        let Model { meshes, mut placements, images, .. } = built_in;
        // One more palm casts its shadow across the steps.
        let transform = Affine3A::from_translation(vec3(-6.0, 0.0, 4.4));
        placements.push(Placement { mesh: PALM, transform });
        let camera = Some(Camera::looking(vec3(5.4, 6.0, 15.0), vec3(0.0, 1.3, 0.0)));
        let mut model = Model { images, camera, ..Model::default() };
        let (mut colours, mut movers) = (Vec::new(), Vec::new());
        for (mesh, Mesh { parts }) in meshes.into_iter().enumerate() {
            for (number, part) in parts.into_iter().enumerate() {
                if mesh == PALM && !has_palms {
                    continue;
                }
                for placed in placements.iter().filter(|placed| placed.mesh == mesh) {
                    if mesh == BALL || (mesh, number) == KNOT {
                        movers.push((model.placements.len(), placed.transform, mesh == BALL));
                    }
                    model.placements.push(Placement { mesh: model.meshes.len(), ..*placed });
                }
                colours.push(match (mesh, number) {
                    (CENTRE, 0) => vec3(0.26, 0.2, 0.14),
                    KNOT => vec3(0.8, 0.3, 0.08),
                    (BALL, _) => vec3(0.1, 0.3, 0.7),
                    (PALM, _) if part.mask.is_some() => vec3(0.15, 0.45, 0.08),
                    (PALM, _) => vec3(0.35, 0.22, 0.12),
                    _ => vec3(0.8, 0.75, 0.65),
                });
                model.meshes.push(Mesh { parts: vec![part] });
            }
        }
        Self { model, colours, movers }
    }

    /// Turns the knot and bounces the balls. It gives the placements that have changed.
    pub fn animate(&mut self, seconds: f32) -> Vec<(usize, Affine3A)> {
        let place = |&(index, at_rest, is_ball): &(usize, Affine3A, bool)| {
            let height = 1.6 * (seconds + 0.4 * at_rest.translation.z).cos().abs();
            let change = match is_ball {
                true => Affine3A::from_translation(Vec3::Y * height),
                false => Affine3A::from_rotation_y(seconds),
            };
            self.model.placements[index].transform = change * at_rest;
            (index, change * at_rest)
        };
        self.movers.iter().map(place).collect()
    }
}
