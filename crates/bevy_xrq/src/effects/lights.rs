//! Chooses the lights that a view traces, and finds their places in Bevy's own lists.

use bevy::camera::visibility::RenderLayers;
use bevy::ecs::system::SystemParam;
use bevy::pbr::{
    ExtractedDirectionalLight, ExtractedPointLight, GlobalClusterableObjectMeta,
    MAX_DIRECTIONAL_LIGHTS,
};
use bevy::prelude::*;
use bevy::render::sync_world::MainEntity;
use xrq::wgpu_30::effects::Light;

use crate::TracedShadows;
use crate::mask::casters_on;

#[derive(Clone, Copy)]
pub struct TracedLight {
    /// In the main world.
    pub entity: Entity,
    pub light: Light,
    /// Its entry in the atlas's table.
    entry: usize,
}

type Common = (Entity, MainEntity, &'static RenderLayers);

#[derive(SystemParam)]
pub struct Lights<'w, 's> {
    suns: Query<'w, 's, (Common, &'static ExtractedDirectionalLight, Has<TracedShadows>)>,
    lamps: Query<'w, 's, (Common, &'static ExtractedPointLight), With<TracedShadows>>,
    clustered: Res<'w, GlobalClusterableObjectMeta>,
}

impl Lights<'_, '_> {
    /// How many entries the table needs.
    pub fn table_len(&self) -> usize {
        MAX_DIRECTIONAL_LIGHTS + self.clustered.entity_to_index.len()
    }

    /// The traced lights on a view's layers: the directional ones, and then the others from the nearest.
    pub fn seen_from(&self, eye: Vec3, view_layers: &RenderLayers) -> Vec<TracedLight> {
        // Bevy does not tell the order of its directional lights, so this is the one that it gives them.
        let mut suns: Vec<_> =
            self.suns.iter().filter(|((.., layers), ..)| layers.intersects(view_layers)).collect();
        suns.sort_by_key(|&((entity, ..), sun, _)| {
            (sun.volumetric, sun.shadow_maps_enabled, entity)
        });
        let suns = suns.into_iter().take(MAX_DIRECTIONAL_LIGHTS).enumerate();
        let suns = suns.filter(|(_, (.., is_traced))| *is_traced).map(
            |(entry, ((_, entity, layers), sun, _))| {
                let light =
                    Light::sun(sun.transform.affine().z_axis, sun.sun_disk_angular_size / 2.0);
                TracedLight { entity, light: light.with_mask(casters_on(layers)), entry }
            },
        );

        let mut lamps: Vec<_> =
            self.lamps.iter().filter(|((.., layers), _)| layers.intersects(view_layers)).collect();
        let distance = |lamp: &ExtractedPointLight| lamp.transform.translation().distance(eye);
        lamps.sort_by(|a, b| distance(a.1).total_cmp(&distance(b.1)));
        let lamps = lamps.into_iter().filter_map(|((render_entity, entity, layers), lamp)| {
            let (position, forward) =
                (lamp.transform.translation(), -lamp.transform.affine().z_axis);
            let light = match lamp.spot_light_angles {
                Some((_, outer)) => Light::spot(position, lamp.radius, lamp.range, forward, outer),
                None => Light::point(position, lamp.radius, lamp.range),
            };
            let entry =
                MAX_DIRECTIONAL_LIGHTS + self.clustered.entity_to_index.get(&render_entity)?;
            Some(TracedLight { entity, light: light.with_mask(casters_on(layers)), entry })
        });
        suns.chain(lamps).collect()
    }
}

/// A view's traced lights. Each keeps its place while others come and go, and with it its history.
#[derive(Default)]
pub struct Seats(pub Vec<Option<TracedLight>>);

impl Seats {
    /// Seats `lights`, of which there are at most `room`, in the first `room` places.
    pub fn assign(&mut self, mut lights: Vec<TracedLight>, room: usize) {
        self.0.resize(room, None);
        for seat in &mut self.0 {
            let stays = seat.and_then(|old| lights.iter().position(|new| new.entity == old.entity));
            *seat = stays.map(|index| lights.swap_remove(index));
        }
        self.0.iter_mut().filter(|seat| seat.is_none()).for_each(|seat| *seat = lights.pop());
        while self.0.pop_if(|seat| seat.is_none()).is_some() {}
    }

    /// For each of Bevy's lights, its channel of the atlas.
    pub fn table(&self, len: usize) -> Vec<u8> {
        let mut table = vec![0; len];
        for (channel, seat) in (1..).zip(&self.0) {
            seat.inspect(|light| table[light.entry] = channel);
        }
        table
    }

    pub fn lights(&self) -> Vec<Light> {
        self.0.iter().map(|seat| seat.map_or(dark(), |seat| seat.light)).collect()
    }
}

/// A light that reaches nothing, and so traces no rays.
pub fn dark() -> Light {
    Light::point(Vec3::ZERO, 0.0, 0.0)
}
