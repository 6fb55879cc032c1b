//! An xrq scene that follows Bevy's meshes.

mod alpha;
mod changes;
mod error;
mod extract;
mod geometry;
mod members;
mod poses;
mod shapes;
mod surface;

use bevy::asset::uuid_handle;
use bevy::ecs::system::SystemParam;
use bevy::pbr::extract_shadow_lod_origin;
use bevy::prelude::*;
use bevy::render::mesh::RenderMesh;
use bevy::render::render_asset::{RenderAssets, prepare_assets};
use bevy::render::renderer::{PendingCommandBuffers, RenderDevice, RenderQueue};
use bevy::render::storage::{GpuShaderBuffer, RenderChangedShaderBuffers, ShaderBuffer};
use bevy::render::texture::GpuImage;
use bevy::render::{GpuResourceAppExt, Render, RenderSystems};
use xrq::wgpu_30::{Scene, wgpu};
use xrq::{SceneError, TlasHandle};

use self::members::Members;
use self::poses::Poser;
use self::shapes::Shapes;
use crate::XrqSystems;

/// The scene's buffer, for a `#[storage(99, read_only)]` field of a material. Bevy binds it again
/// whenever it is replaced.
pub const SCENE_BUFFER: Handle<ShaderBuffer> = uuid_handle!("6f1d6a0e-52c7-4b0c-9a53-0d7c8e41b9a2");

/// The traced scene: a resource of the render world, which is up to date after [`XrqSystems::Update`].
#[derive(Resource)]
pub struct TracedScene {
    scene: Scene,
    tlas: TlasHandle,
    seen: extract::Seen,
    shapes: Shapes,
    members: Members,
    poser: Poser,
    activity: Activity,
    /// Why the scene is not on the GPU.
    failure: Option<String>,
}

/// What keeping the scene up to date took in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// The trees that are still being built. Their meshes cast no shadow yet, or an outdated one.
    pub builds: usize,
    /// The entities that were added, changed or removed.
    pub changes: usize,
    /// The skinned and morphed meshes that were refitted.
    pub poses: usize,
    /// The bytes of the scene that went to the GPU.
    pub uploaded_bytes: u64,
}

impl TracedScene {
    /// The scene, for bind groups and tracers of your own. It is `None` while the device cannot hold it.
    pub fn scene(&self) -> Option<&Scene> {
        self.failure.is_none().then_some(&self.scene)
    }

    /// The TLAS that holds every traced entity. Shaders know its id as `XRQ_SCENE`.
    pub fn tlas(&self) -> TlasHandle {
        self.tlas
    }

    /// What the last update did.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// Records the poses, and the scene's own copies and refits.
    fn prepare(
        &mut self,
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<(), SceneError> {
        let mut jobs = self.members.take_jobs(|jobs| Poser::room_for(device, jobs));
        self.activity.poses = jobs.len();
        if !jobs.is_empty() {
            self.poser.pose((device, queue), encoder, &mut self.scene, &mut jobs)?;
        }
        self.activity.uploaded_bytes = self.scene.prepare(device, encoder)?.uploaded_bytes;
        Ok(())
    }
}

impl Default for TracedScene {
    fn default() -> Self {
        let (scene, tlas) = empty_scene();
        let (seen, shapes, members, poser, activity) = default();
        Self { scene, tlas, seen, shapes, members, poser, activity, failure: None }
    }
}

/// A scene with one TLAS, whose id is the same every time.
pub fn empty_scene() -> (Scene, TlasHandle) {
    let mut scene = Scene::new();
    let tlas = scene.add_tlas(&[]).expect("an empty scene has room for a TLAS");
    (scene, tlas)
}

/// Names assets in messages.
#[derive(SystemParam)]
struct Names<'w>(Res<'w, AssetServer>);

impl Names<'_> {
    fn of<A: Asset>(&self, id: AssetId<A>) -> String {
        self.0.get_path(id).map_or_else(|| id.to_string(), |path| format!("`{path}`"))
    }
}

pub fn add_systems(render_app: &mut SubApp) {
    let extract =
        (extract::extract_entities.after(extract_shadow_lod_origin), extract::extract_poses);
    let note_assets = extract::note_assets.in_set(RenderSystems::PrepareAssets);
    render_app
        .init_gpu_resource::<TracedScene>()
        .add_systems(
            ExtractSchedule,
            extract.chain().in_set(XrqSystems::Extract).run_if(resource_exists::<TracedScene>),
        )
        .add_systems(
            Render,
            note_assets.before(prepare_assets::<RenderMesh>).before(prepare_assets::<GpuImage>),
        )
        .add_systems(Render, (update, publish).chain().in_set(XrqSystems::Update));
}

/// Applies the frame's changes. It records ahead of the render graph, so that the buffer is final before
/// Bevy makes bind groups, and is filled before any pass.
fn update(
    mut traced: ResMut<TracedScene>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
    images: Res<RenderAssets<GpuImage>>,
    names: Names,
    mut commands: ResMut<PendingCommandBuffers>,
) {
    let (traced, device) = (&mut *traced, device.wgpu_device());
    let label = Some("bevy_xrq scene");
    let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label });

    let TracedScene { scene, tlas, shapes, members, .. } = traced;
    shapes.advance(device, &mut encoder, scene, (&images, &names), &mut members.affected);
    let changes = members.place(device, scene, *tlas, shapes);
    shapes.sweep(scene);
    traced.activity = Activity { builds: shapes.busy_count(), changes, ..default() };

    let failure =
        traced.prepare((device, &queue), &mut encoder).err().map(|error| error.to_string());
    if let Some(cause) = &failure {
        traced.members.forget_poses();
        if traced.failure.is_none() {
            error!("Nothing is traced, since the scene cannot be put on the GPU: {cause}");
        }
    }
    traced.failure = failure;
    commands.push([encoder.finish()]);
}

/// Offers the scene's buffer to materials as [`SCENE_BUFFER`].
fn publish(
    traced: Res<TracedScene>,
    mut buffers: ResMut<RenderAssets<GpuShaderBuffer>>,
    mut replaced: ResMut<RenderChangedShaderBuffers>,
) {
    let Ok(buffer) = traced.scene.buffer() else { return };
    if buffers.get(&SCENE_BUFFER).is_none_or(|old| *old.buffer != *buffer) {
        let (label, buffer_usage) = ("xrq scene".into(), buffer.usage());
        let buffer = buffer.clone().into();
        buffers.insert(
            &SCENE_BUFFER,
            GpuShaderBuffer { buffer, label, buffer_usage, had_data: false },
        );
        replaced.insert(SCENE_BUFFER.id());
    }
}
