//! Measures the plugin's own systems. It adds the plugin to an empty application, and runs the schedules
//! of that one on a stage's worlds, between the stage's own frames.

use std::mem::swap;
use std::time::{Duration, Instant};

use bevy::core_pipeline::Core3d;
use bevy::ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy::prelude::*;
use bevy::render::renderer::CurrentView;
use bevy::render::sync_world::RenderEntity;
use bevy::render::{MainWorld, Render, RenderApp};
use bevy_xrq::{Activity, TracedAmbientOcclusion, XrqPlugin};

use crate::stage::Stage;
use crate::upkeep::crowd;

fn take(world: &mut World, label: impl ScheduleLabel) -> Schedule {
    let mut schedule = world.resource_mut::<Schedules>().remove(label).unwrap();
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule
}

fn median_frame(stage: &mut Stage) -> Duration {
    let mut empty = App::empty();
    empty.init_resource::<AppTypeRegistry>().insert_sub_app(RenderApp, SubApp::new());
    empty.add_plugins(XrqPlugin);
    let main = empty.world_mut();
    let mut main = [take(main, First), take(main, PostUpdate), take(main, Last)];
    let render = empty.sub_app_mut(RenderApp).world_mut();
    let mut render = [take(render, ExtractSchedule), take(render, Render), take(render, Core3d)];

    stage.settle();
    let camera = stage.camera;
    let view = stage.entity(camera).get::<RenderEntity>().unwrap().id();
    let mut frame = || {
        stage.frames(1);
        let mut lent = MainWorld::default();
        swap(&mut *lent, stage.app.world_mut());
        let start = Instant::now();
        main.iter_mut().for_each(|schedule| schedule.run(&mut lent));
        let world = stage.app.sub_app_mut(RenderApp).world_mut();
        world.insert_resource(lent);
        world.insert_resource(CurrentView(view));
        render.iter_mut().for_each(|schedule| schedule.run(world));
        let time = start.elapsed();
        let mut lent = world.remove_resource::<MainWorld>().unwrap();
        swap(&mut *lent, stage.app.world_mut());
        assert_eq!(stage.traced().activity(), Activity::default());
        time
    };
    let mut times: Vec<_> = (0..201).map(|_| frame()).collect();
    times.sort();
    times[times.len() / 2]
}

#[test]
#[ignore = "it times, so it needs --release and a quiet machine"]
fn host_time_with_20_000_static_entities() {
    let mut stage = Stage::alone();
    stage.ground();
    println!("With one entity: {:?}", median_frame(&mut stage));
    crowd(&mut stage);
    let scene = median_frame(&mut stage);
    println!("With 20,000: {scene:?}");

    let (camera, sun) = (stage.camera, stage.sun());
    stage.entity(sun).remove::<bevy::light::SunDisk>();
    stage.entity(camera).insert(TracedAmbientOcclusion::default());
    println!("With a sun's shadow and occlusion as well: {:?}", median_frame(&mut stage));
    assert!(scene < Duration::from_micros(200));
}
