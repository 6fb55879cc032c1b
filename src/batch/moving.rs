//! Moves a raycaster's instances, and keeps its origin and its bounds with them.

use glam::{Affine3A, DAffine3, DVec3};

use super::{RaycastError, Raycaster, Warning};
use crate::Aabb;

/// The origin follows a scene that has moved this many times its size away from it.
const FAR: f32 = 16.0;

fn is_regular(transform: Affine3A) -> bool {
    transform.is_finite() && transform.matrix3.as_dmat3().determinant() != 0.0
}

fn is_far(bounds: Aabb) -> bool {
    !bounds.is_empty() && bounds.centre().abs().max_element() > FAR * bounds.extent().max_element()
}

impl Raycaster {
    /// Moves an instance. The `transform` leads from the coordinates that its mesh was given in to the world's.
    pub fn set_transform(
        &mut self,
        instance: usize,
        transform: DAffine3,
    ) -> Result<(), RaycastError> {
        if self.places.is_empty() {
            let origin = self.origin();
            self.places.extend(
                self.model
                    .instances
                    .iter()
                    .map(|own| origin + own.transform.translation.as_dvec3()),
            );
        }
        let own = self.model.instances.get(instance).filter(|own| is_regular(own.transform));
        let before = self
            .strays
            .zip(own)
            .map(|(strays, own)| (strays, own.transform, self.instance_bounds(instance)));
        self.place(
            instance,
            DAffine3 {
                translation: transform.transform_point3(self.mesh_origin(instance)),
                ..transform
            },
        )?;
        let (now, bounds) =
            (self.model.instances[instance].transform, self.instance_bounds(instance));
        if !is_regular(now) {
            self.warn(Warning::InactiveInstances { count: 1, first: instance });
        }
        match before {
            // What the instance had of the bulk and of the strays goes with it.
            Some((strays, old, old_bounds)) => {
                let change = now.as_daffine3() * old.as_daffine3().inverse();
                let grown = |part: Aabb| {
                    part.union(
                        part.intersection(old_bounds).transformed(change).intersection(bounds),
                    )
                };
                (self.bulk, self.strays) = (grown(self.bulk), Some(grown(strays)));
            }
            None => (self.bulk, self.strays) = (self.scene.bounds(self.tlas)?, None),
        }
        if is_far(bounds) {
            self.follow()?;
        }
        if self.device.is_none() {
            self.scene.maintain();
        }
        Ok(())
    }

    /// The transform of an instance, as [`set_transform`](Self::set_transform) takes it.
    pub fn transform(&self, instance: usize) -> Option<DAffine3> {
        let mut transform = self.model.instances.get(instance)?.transform.as_daffine3();
        let place =
            self.places.get(instance).copied().unwrap_or(transform.translation + self.origin());
        transform.translation = place - transform.transform_vector3(self.mesh_origin(instance));
        Some(transform)
    }

    /// Gives an instance the transform from its tree's coordinates to the world's.
    fn place(&mut self, instance: usize, to_world: DAffine3) -> Result<(), RaycastError> {
        let transform = DAffine3 { translation: to_world.translation - self.origin(), ..to_world }
            .as_affine3a();
        self.scene.set_transform(self.tlas, instance, transform)?;
        self.device.as_mut().map_or(Ok(()), |device| device.set_transform(instance, transform))?;
        (self.model.instances[instance].transform, self.places[instance]) =
            (transform, to_world.translation);
        Ok(())
    }

    /// Moves the origin to the instances, if they are all far from it.
    fn follow(&mut self) -> Result<(), RaycastError> {
        // Mostly the first few show that they are not.
        let all = (0..self.places.len()).try_fold(Aabb::EMPTY, |all, instance| {
            Some(all.union(self.instance_bounds(instance)))
                .filter(|&all| all.is_empty() || is_far(all))
        });
        let Some(centre) = all.map(Aabb::centre) else { return Ok(()) };
        self.model.origin += centre.as_dvec3();
        self.model.camera.iter_mut().for_each(|camera| camera.eye -= centre);
        for instance in 0..self.places.len() {
            let linear = self.model.instances[instance].transform.as_daffine3();
            self.place(instance, DAffine3 { translation: self.places[instance], ..linear })?;
        }
        (self.bulk, self.strays) = (self.bounds(), None);
        Ok(())
    }

    fn mesh_origin(&self, instance: usize) -> DVec3 {
        let mesh = self.model.instances.get(instance).and_then(|instance| instance.blas);
        mesh.and_then(|mesh| self.model.mesh_origins.get(mesh)).copied().unwrap_or_default()
    }

    /// Empty if it cannot be hit.
    fn instance_bounds(&self, instance: usize) -> Aabb {
        let own = &self.model.instances[instance];
        let blas = own.blas.filter(|_| is_regular(own.transform));
        blas.map_or(Aabb::EMPTY, |blas| {
            self.model.blases[blas].bounds().transformed(own.transform.as_daffine3())
        })
    }

    /// A merged tree keeps its box around the places that its instances have left.
    pub(super) fn tightened(&self, bounds: Aabb) -> Aabb {
        let placed = (0..self.places.len())
            .map(|instance| self.instance_bounds(instance))
            .reduce(Aabb::union);
        placed.map_or(bounds, |placed| bounds.intersection(placed))
    }
}
