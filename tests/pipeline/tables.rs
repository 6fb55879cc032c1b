//! How rays select records, and how records change.

use xrq::{Faults, HitGroup, PipelineError, RayPipelineDescriptor, Record, Table};

use crate::rig::{Rig, descriptor};

const PLAIN: &str = "
    fn main() { keep(shoot(cell(), 0u)); }
    fn other(q: ptr<function, Query>, p: ptr<function, vec4f>) { *p = vec4(2.0); }";

fn plain() -> Rig {
    let hit_groups = &[HitGroup::new("on_hit"), HitGroup::new("other"), HitGroup::default()];
    Rig::new(&RayPipelineDescriptor { hit_groups, ..descriptor(PLAIN) })
}

#[test]
fn p3_indices_follow_the_formula() {
    // Each case is a lane, the geometry to meet, a contribution, a multiplier and a miss index.
    let source = "
        const CASES = array(array(0u, 0u, 0u, 0u, 0u), array(0u, 2u, 5u, 7u, 0u), array(1u, 1u, 2u, 4u, 0u),
            array(1u, 2u, 0x31u, 0xf2u, 0u), array(3u, 0u, 1u, 1u, 9u), array(3u, 0u, 0u, 0u, 0x70004u));
        fn main() {
            let c = CASES[cell()];
            var ray = up(c[0]);
            ray.t_min = f32(c[1] + 4u * c[0]) + 0.5;
            var payload: vec4f;
            xrq_trace_ray(tlas, 0u, 0xffu, c[2], c[3], c[4], ray, &payload);
            keep(payload);
        }";
    let hit_groups = &[HitGroup::new("on_hit")];
    let mut rig = Rig::new(&RayPipelineDescriptor { hit_groups, ..descriptor(source) });
    let numbers: Vec<u32> = (0..200).collect();
    let records: Vec<_> = numbers.iter().map(|n| Record::new(0).with_data(n)).collect();
    rig.pipeline.set_table(Table::Miss, &records[100..]).unwrap();
    rig.pipeline.set_table(Table::HitGroups, &records[..100]).unwrap();
    let found: Vec<_> = rig.run(6).iter().map(|value| value[2] as u32).collect();
    assert_eq!(found, [0, 5 + 7 * 2, 2 + 4 + 3, 1 + 2 * 2 + 3, 109, 104]);
}

#[test]
fn p4_null_records_and_indices_out_of_range_run_nothing() {
    let mut rig = plain();
    let records = [Record::default(), Record::new(0), Record::new(0), Record::new(2)];
    rig.pipeline.set_table(Table::HitGroups, &records).unwrap();
    assert_eq!(rig.run(2), [[0.; 4]; 2]);

    // Instance 1 now reads just past the end, where the miss table is.
    rig.pipeline.set_table(Table::HitGroups, &[Record::new(1); 3]).unwrap();
    assert_eq!(rig.dispatch([2, 1, 1]), (vec![[2.; 4], [0.; 4]], Faults::INDEX_OUT_OF_RANGE));
    rig.pipeline.fill_table(Table::HitGroups, Record::new(1)).unwrap();
    assert_eq!(rig.run(2), [[2.; 4]; 2]);
    rig.pipeline.set_table(Table::Miss, &[]).unwrap();
    let (values, faults) = rig.dispatch([4, 1, 1]);
    assert_eq!((values[3], faults), ([0.; 4], Faults::INDEX_OUT_OF_RANGE));
}

#[test]
fn p4_records_change_between_the_dispatches_of_one_encoder() {
    let (values, _) = plain().record(1, |pipeline, encoder, groups| {
        for data in [1u32, 20, 300] {
            pipeline.set_record(Table::HitGroups, 0, Record::new(1)).unwrap();
            pipeline.set_record(Table::HitGroups, 0, Record::new(0).with_data(&data)).unwrap();
            pipeline.dispatch_rays(encoder, groups, [1, 1, 1]).unwrap();
        }
    });
    assert_eq!(values, [[3., 3., 321., 0.]]);
}

#[test]
fn uploads_in_an_encoder_that_is_kept_unsubmitted_can_be_made_again() {
    let mut rig = plain();
    let device = rig.gpu.device.clone();
    let (values, _) = rig.record(1, |pipeline, encoder, groups| {
        let mut dropped = device.create_command_encoder(&Default::default());
        pipeline.dispatch_rays(&mut dropped, groups, [1, 1, 1]).unwrap();
        pipeline.forget_uploads();
        pipeline.dispatch_rays(encoder, groups, [1, 1, 1]).unwrap();
    });
    assert_eq!(values, [[1., 1., 0., 0.]]);
}

#[test]
fn uploads_in_a_dropped_encoder_are_made_again_unasked() {
    let mut rig = plain();
    let device = rig.gpu.device.clone();
    let (values, _) = rig.record(1, |pipeline, encoder, groups| {
        let mut dropped = device.create_command_encoder(&Default::default());
        pipeline.dispatch_rays(&mut dropped, groups, [1, 1, 1]).unwrap();
        drop(dropped);
        pipeline.dispatch_rays(encoder, groups, [1, 1, 1]).unwrap();
    });
    assert_eq!(values, [[1., 1., 0., 0.]]);
}

#[test]
fn bad_records_are_refused_and_change_nothing() {
    let mut rig = plain();
    let pipeline = &mut rig.pipeline;
    let message = |result: Result<(), PipelineError>| result.unwrap_err().to_string();
    assert_eq!(
        message(pipeline.set_table(Table::Miss, &[Record::new(0), Record::new(1)])),
        "record 1 of the miss table names entry 1, and the pipeline has 1"
    );
    assert_eq!(
        message(pipeline.fill_table(Table::HitGroups, Record::new(1).with_data(&[0u32; 5]))),
        "record 0 of the hit group table has 20 bytes of data, and 16 fit"
    );
    assert_eq!(
        message(pipeline.set_record(Table::HitGroups, 1, Record::new(1))),
        "the hit group table has no record 1, as its length is 1"
    );
    assert_eq!(rig.run(1), [[1., 1., 0., 0.]]);
}
