//! What a picture should show, by the CPU tracer. It poses and alpha-tests the main world's meshes
//! by itself, and shares no code with the plugin.

use bevy::light::NotShadowCaster;
use bevy::mesh::VertexAttributeValues;
use bevy::mesh::morph::{MeshMorphWeights, MorphWeights};
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::prelude::*;
use bevy_xrq::NotTraced;
use bevy_xrq::xrq::cpu::{Candidate, Verdict};
use bevy_xrq::xrq::limits::MAX_COORDINATE;
use bevy_xrq::xrq::{self, Blas, Hit, HostScene, Instance, TlasHandle, TraceOptions, Triangles};

use crate::stage::{Picture, TO_SUN};

const DRAWN: u8 = 1;
const CASTS: u8 = 2;

/// The mesh to judge by, where the main world has no plain copy of the one that is drawn.
#[derive(Component)]
pub struct TrueMesh(pub Mesh);

/// The same for the material's image.
#[derive(Component)]
pub struct TrueImage(pub Image);

/// An entity that the picture is not compared on, and that casts no shadow.
#[derive(Component)]
pub struct Unjudged;

struct Object {
    triangles: Vec<[Vec3; 3]>,
    cut: Option<(Vec<[Vec2; 3]>, Image, f32)>,
    is_judged: bool,
}

pub struct Oracle<'a> {
    world: &'a World,
    scene: HostScene,
    tlas: TlasHandle,
    objects: Vec<Object>,
    /// With `None`, the light is the sun.
    pub lamp: Option<Vec3>,
}

/// What a pixel shows.
#[derive(Clone, Copy)]
pub struct Point {
    pub object: u32,
    pub position: Vec3,
    pub normal: Vec3,
}

impl<'a> Oracle<'a> {
    pub fn new(world: &'a mut World) -> Self {
        let mut meshes = world.query_filtered::<EntityRef, With<Mesh3d>>();
        let (mut scene, mut instances, mut objects) = (HostScene::new(), Vec::new(), Vec::new());
        for entity in meshes.iter(world).filter(|e| e.get::<InheritedVisibility>().unwrap().get()) {
            let Some(object) = Object::new(world, entity) else { continue };
            let is_far = |corner: &Vec3| corner.abs().max_element() > MAX_COORDINATE;
            if object.triangles.as_flattened().iter().any(is_far) {
                continue;
            }
            let corners: Vec<_> =
                object.triangles.as_flattened().iter().map(Vec3::to_array).collect();
            let blas = Blas::build(&[Triangles::unindexed(&corners)], &default()).unwrap();
            let casts = object.is_judged
                && !entity.contains::<NotShadowCaster>()
                && !entity.contains::<NotTraced>();
            let instance =
                Instance::new(scene.add_blas(&blas).unwrap(), Mat4::IDENTITY.to_cols_array());
            instances
                .push(Instance { mask: if casts { DRAWN | CASTS } else { DRAWN }, ..instance });
            objects.push(object);
        }
        let tlas = scene.add_tlas(&instances).unwrap();
        Self { world, scene, tlas, objects, lamp: None }
    }

    fn trace(&self, origin: Vec3, direction: Vec3, t_max: f32, mask: u8) -> Hit {
        let ray = xrq::Ray { t_max, ..xrq::Ray::new(origin.to_array(), direction.to_array()) };
        let tracer = self.scene.cpu_tracer(self.tlas).unwrap();
        let judge = |&Candidate { hit, .. }: &Candidate| {
            let is_solid =
                self.objects[hit.instance as usize].is_solid(hit.primitive, hit.u, hit.v);
            if is_solid { Verdict::Accept } else { Verdict::Ignore }
        };
        tracer.trace_with(ray, TraceOptions { mask, ..default() }, judge).0
    }

    /// The point that `camera` sees at a pixel of its target.
    pub fn point(&self, camera: Entity, pixel: UVec2) -> Option<Point> {
        let (lens, pose) = self.world.entity(camera).components::<(&Camera, &GlobalTransform)>();
        let ray = lens.viewport_to_world(pose, pixel.as_vec2() + 0.5).unwrap();
        let hit = Some(self.trace(ray.origin, *ray.direction, f32::INFINITY, DRAWN))
            .filter(Hit::is_hit)?;
        let object =
            Some(&self.objects[hit.instance as usize]).filter(|object| object.is_judged)?;
        let [a, b, c] = object.triangles[hit.primitive as usize];
        let normal = (b - a).cross(c - a).normalize();
        let normal = normal * -normal.dot(*ray.direction).signum();
        Some(Point { object: hit.instance, position: ray.get_point(hit.t), normal })
    }

    pub fn is_blocked(&self, point: Point, direction: Vec3, t_max: f32) -> bool {
        self.trace(point.position + 1e-3 * point.normal, direction, t_max, CASTS).is_hit()
    }

    /// The object at a pixel and whether it is in shadow, if it faces the light well.
    fn verdict(&self, camera: Entity, pixel: UVec2) -> Option<(u32, bool)> {
        let point = self.point(camera, pixel)?;
        let (to_light, t_max) =
            self.lamp.map_or((TO_SUN, f32::INFINITY), |lamp| (lamp - point.position, 1.0));
        let faces_light = point.normal.dot(to_light.normalize()) > 0.4;
        faces_light.then(|| (point.object, self.is_blocked(point, to_light, t_max)))
    }

    /// Compares every pixel whose eight neighbours have the same verdict, and counts those in shadow.
    #[track_caller]
    pub fn check(&self, picture: &Picture, camera: Entity) -> usize {
        let area = self.world.get::<Camera>(camera).unwrap().physical_viewport_rect().unwrap();
        let pixels = |area: URect| {
            (area.min.y..area.max.y)
                .flat_map(move |y| (area.min.x..area.max.x).map(move |x| UVec2::new(x, y)))
        };
        let verdicts: Vec<_> = pixels(area).map(|pixel| self.verdict(camera, pixel)).collect();
        let verdict =
            |p: UVec2| verdicts[((p.y - area.min.y) * area.width() + p.x - area.min.x) as usize];
        let (mut counts, mut wrong) = ([0; 2], Vec::new());
        for pixel in pixels(area.inflate(-1)) {
            let Some((_, is_dark)) = verdict(pixel) else { continue };
            if pixels(URect::from_corners(pixel - 1, pixel + 2))
                .all(|near| verdict(near) == verdict(pixel))
            {
                counts[usize::from(is_dark)] += 1;
                if is_dark != (picture.at(pixel) < 0.12) {
                    wrong.push((pixel.to_array(), is_dark, picture.at(pixel)));
                }
            }
        }
        let [lit, dark] = counts;
        eprintln!("{} wrong of {lit} lit and {dark} dark pixels", wrong.len());
        assert!(lit > verdicts.len() / 10, "only {lit} pixels are lit");
        assert!(
            wrong.len() <= 2,
            "{} pixels are wrong: {:?}",
            wrong.len(),
            &wrong[..wrong.len().min(20)]
        );
        dark
    }
}

impl Object {
    fn new(world: &World, entity: EntityRef) -> Option<Self> {
        let stored = || world.resource::<Assets<Mesh>>().get(entity.get::<Mesh3d>()?);
        let mesh = entity.get::<TrueMesh>().map(|mesh| &mesh.0).or_else(stored)?;
        let positions = posed(world, entity, mesh)?;
        let indices: Vec<_> =
            mesh.indices().map_or((0..positions.len()).collect(), |i| i.iter().collect());
        let indices = indices.as_chunks::<3>().0;

        let materials = world.resource::<Assets<StandardMaterial>>();
        let material =
            entity.get::<MeshMaterial3d<StandardMaterial>>().map(|m| materials.get(m).unwrap());
        let mut cut = None;
        if let Some(material @ &StandardMaterial { alpha_mode: AlphaMode::Mask(cutoff), .. }) =
            material
        {
            let stored =
                || world.resource::<Assets<Image>>().get(material.base_color_texture.as_ref()?);
            let image = entity.get::<TrueImage>().map(|image| &image.0).or_else(stored)?;
            let Some(VertexAttributeValues::Float32x2(uvs)) = mesh.attribute(Mesh::ATTRIBUTE_UV_0)
            else {
                panic!()
            };
            let uv = |index: usize| material.uv_transform.transform_point2(uvs[index].into());
            cut = Some((indices.iter().map(|t| t.map(uv)).collect(), image.clone(), cutoff));
        }
        let triangles =
            indices.iter().map(|triangle| triangle.map(|index| positions[index])).collect();
        Some(Self { triangles, cut, is_judged: !entity.contains::<Unjudged>() })
    }

    /// The tests' images repeat, and are not filtered.
    fn is_solid(&self, primitive: u32, u: f32, v: f32) -> bool {
        self.cut.as_ref().is_none_or(|(uvs, image, cutoff)| {
            let [a, b, c] = uvs[primitive as usize];
            let texel = ((a + u * (b - a) + v * (c - a)).fract_gl() * image.size_f32())
                .as_uvec2()
                .min(image.size() - 1);
            image.get_color_at(texel.x, texel.y).unwrap().alpha() >= *cutoff
        })
    }
}

fn posed(world: &World, entity: EntityRef, mesh: &Mesh) -> Option<Vec<Vec3>> {
    let rest = mesh.attribute(Mesh::ATTRIBUTE_POSITION)?.as_float3()?;
    let pose = |(index, &position): (usize, &[f32; 3])| {
        let mut position = Vec3::from(position);
        if let Some(morph) = entity.get() {
            let weights = match morph {
                MeshMorphWeights::Value { weights } => weights,
                &MeshMorphWeights::Reference(owner) => {
                    world.get::<MorphWeights>(owner).unwrap().weights()
                }
            };
            let targets = mesh.morph_targets().unwrap().chunks(rest.len());
            position += weights
                .iter()
                .zip(targets)
                .map(|(weight, target)| weight * target[index].position)
                .sum::<Vec3>();
        }
        let Some(skin) = entity.get::<SkinnedMesh>() else {
            return entity.get::<GlobalTransform>().unwrap().transform_point(position);
        };
        let (
            Some(VertexAttributeValues::Uint16x4(joints)),
            Some(VertexAttributeValues::Float32x4(weights)),
        ) = (
            mesh.attribute(Mesh::ATTRIBUTE_JOINT_INDEX),
            mesh.attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT),
        )
        else {
            panic!()
        };
        let inverses = world
            .resource::<Assets<SkinnedMeshInverseBindposes>>()
            .get(&skin.inverse_bindposes)
            .unwrap();
        let moved = |joint: usize| {
            let pose = world.get::<GlobalTransform>(skin.joints[joint]).unwrap();
            pose.transform_point(inverses[joint].transform_point3(position))
        };
        (0..4).map(|i| weights[index][i] * moved(joints[index][i].into())).sum()
    };
    Some(rest.iter().enumerate().map(pose).collect())
}
