//! Users' own shaders, which import the header and bind the scene.

use bevy::asset::uuid_handle;
use bevy::light::NotShadowCaster;
use bevy::mesh::MeshTag;
use bevy::prelude::*;
use bevy::render::render_resource::binding_types::{
    storage_buffer_read_only_sized, storage_buffer_sized,
};
use bevy::render::render_resource::{
    AsBindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries,
    ComputePipelineDescriptor, PipelineCache, ShaderStages,
};
use bevy::render::renderer::RenderDevice;
use bevy::render::storage::ShaderBuffer;
use bevy::shader::ShaderRef;
use bevy_xrq::SCENE_BUFFER;
use bevy_xrq::xrq::wgpu_30::storage_buffer;

use crate::oracle::Unjudged;
use crate::props::{card, chalk, foliage, leaf};
use crate::stage::Stage;

const SHADER: Handle<Shader> = uuid_handle!("0b6f3f0c-7a55-4d0e-8a4b-2f4f6f1c9e11");

#[derive(Asset, AsBindGroup, Clone, TypePath)]
struct Sunlit {
    #[storage(99, read_only)]
    scene: Handle<ShaderBuffer>,
}

impl Material for Sunlit {
    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }
}

#[test]
fn the_readmes_material_traces_the_scene_as_its_buffer_grows() {
    let mut stage = Stage::with(|app| _ = app.add_plugins(MaterialPlugin::<Sunlit>::default()));
    let source = include_str!("../../README.md")
        .split("```wgsl")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    stage.assets().insert(&SHADER, Shader::from_wesl(source, "sunlit.wesl")).unwrap();
    let material = MeshMaterial3d(stage.add(Sunlit { scene: SCENE_BUFFER }));
    let ground = stage.ground();
    stage.entity(ground).remove::<MeshMaterial3d<StandardMaterial>>().insert(material);

    // There is no light, so these must shine to count as lit.
    let glowing = |material| StandardMaterial { unlit: true, ..material };
    let image = stage.add(leaf());
    stage.put(card(), glowing(foliage(image)), [-2.5, 2.0, 0.0]);
    let dark = stage.check();
    assert!(dark > 200, "{dark}");

    let buffer = stage.traced().scene().unwrap().buffer().unwrap().clone();
    let ball = stage.put(Sphere::new(1.0).mesh().uv(200, 100), glowing(chalk()), [-4.5, 9.0, -3.0]);
    assert!(stage.check() > dark + 200);
    assert_ne!(*stage.traced().scene().unwrap().buffer().unwrap(), buffer);

    stage.entity(ball).insert((Unjudged, Visibility::Hidden));
    stage.frames(1);
    assert_eq!(stage.check_now(), dark);
}

const PROBE: &str = "
    import bevy_xrq::header::{
        XRQ_CASTERS, XRQ_SCENE, XrqRay, xrq_closest_hit_masked, xrq_committed_instance_id,
    };
    @group(0) @binding(1) var<storage, read_write> tags: array<u32>;

    @compute @workgroup_size(2)
    fn main(@builtin(local_invocation_index) i: u32) {
        let down = XrqRay(vec3(0.1, 9.0, 0.2), 0.0, vec3(0.0, -1.0, 0.0), 100.0);
        var q = xrq_closest_hit_masked(XRQ_SCENE, select(XRQ_CASTERS, 0xFFu, i == 1u), down);
        tags[i] = xrq_committed_instance_id(&q);
    }";

#[test]
fn a_compute_pass_finds_mesh_tags_and_can_meet_what_casts_no_shadow() {
    let mut stage = Stage::new();
    let [low, high] = [1.0, 3.0].map(|y| stage.cube([0.0, y, 0.0]));
    stage.entity(low).insert(MeshTag::new(11));
    stage.entity(high).insert((MeshTag::new(22), NotShadowCaster));
    let shader = stage.add(Shader::from_wesl(PROBE, "probe.wesl"));
    let entries = (storage_buffer_read_only_sized(false, None), storage_buffer_sized(false, None));
    let layout = BindGroupLayoutDescriptor::new(
        "probe",
        &BindGroupLayoutEntries::sequential(ShaderStages::COMPUTE, entries),
    );
    let descriptor =
        ComputePipelineDescriptor { shader, layout: vec![layout.clone()], ..default() };
    stage.frames(1);
    let pipeline =
        stage.render_world().resource::<PipelineCache>().queue_compute_pipeline(descriptor);
    stage.settle();

    let (cache, device) = (
        stage.render_world().resource::<PipelineCache>(),
        stage.render_world().resource::<RenderDevice>(),
    );
    let tags = storage_buffer(device.wgpu_device(), &[0u32; 2]).unwrap();
    let scene = stage.traced().scene().unwrap().buffer().unwrap();
    let entries =
        BindGroupEntries::sequential((scene.as_entire_binding(), tags.as_entire_binding()));
    let group = device.create_bind_group(None, &cache.get_bind_group_layout(&layout), &entries);
    let mut encoder = device.create_command_encoder(&default());
    let mut pass = encoder.begin_compute_pass(&default());
    pass.set_pipeline(cache.get_compute_pipeline(pipeline).unwrap());
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    assert_eq!(stage.read::<u32>(encoder, &tags), [11, 22]);
}
