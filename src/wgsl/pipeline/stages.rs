//! Finds the functions that a descriptor names, and checks that each fits its stage.

use std::collections::BTreeMap;

use naga::proc::TypeResolution;
use naga::{AddressSpace, Handle, Scalar, Type, TypeInner};

use super::graph::{Graph, Id};
use super::{PipelineError, RayPipelineDescriptor, template};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    RayGeneration,
    ClosestHit,
    Miss,
    AnyHit,
    Intersection,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::RayGeneration => "ray generation",
            Self::ClosestHit => "closest-hit",
            Self::Miss => "miss",
            Self::AnyHit => "any-hit",
            Self::Intersection => "intersection",
        }
    }

    /// How many parameters it may have, and how to say so.
    fn signature(self) -> (std::ops::RangeInclusive<usize>, &'static str) {
        match self {
            Self::RayGeneration => (0..=0, "`fn()`"),
            Self::Intersection => (1..=1, "`fn(q: ptr<function, XboxRayQuery>)`"),
            Self::ClosestHit | Self::Miss => (
                1..=2,
                "`fn(q: ptr<function, XboxRayQuery>, payload: ptr<function, Payload>)`, with or \
                 without the payload",
            ),
            Self::AnyHit => (
                1..=2,
                "`fn(q: ptr<function, XboxRayQuery>, payload: ptr<function, Payload>) -> u32`, with \
                 or without the payload",
            ),
        }
    }
}

/// One function in one stage.
pub(super) struct StageShader {
    pub id: Id,
    /// The shader numbers, as records hold them, that select it.
    pub numbers: Vec<usize>,
    /// The ray types that it serves, if it takes a payload.
    pub ray_types: Option<Vec<usize>>,
}

impl StageShader {
    pub fn serves(&self, ray: usize) -> bool {
        self.ray_types.as_ref().is_none_or(|rays| rays.contains(&ray))
    }
}

/// The shaders of a pipeline. A function that several groups use is listed once.
pub(super) struct Stages {
    pub ray_generation: Id,
    /// Closest-hit and miss shaders.
    pub shading: Vec<StageShader>,
    pub any_hit: Vec<StageShader>,
    pub intersection: Vec<StageShader>,
}

impl Stages {
    pub fn new(
        graph: &Graph<'_>,
        descriptor: &RayPipelineDescriptor<'_>,
    ) -> Result<Self, PipelineError> {
        let payload = |ray| {
            let stub = &graph.module.functions[graph.find(&(template::prefix(ray) + "_trace"))?];
            ray.payload.and(pointee(graph, stub.arguments[1].ty))
        };
        let payloads: Vec<_> = descriptor.ray_types.iter().map(payload).collect();
        let gather = |named: Vec<(Stage, Option<&str>)>| {
            let mut shaders = BTreeMap::new();
            for (number, (stage, name)) in (1..).zip(named) {
                let Some(name) = name else { continue };
                let shader = check(graph, &payloads, stage, name)?;
                shaders.entry(shader.id).or_insert(shader).numbers.push(number);
            }
            Ok::<_, PipelineError>(shaders.into_values().collect())
        };
        let groups = || descriptor.hit_groups.iter();
        let closest = groups().map(|group| (Stage::ClosestHit, group.closest_hit));
        let miss = descriptor.miss.iter().map(|&name| (Stage::Miss, Some(name)));
        Ok(Self {
            ray_generation: check(graph, &[], Stage::RayGeneration, descriptor.ray_generation)?.id,
            shading: gather(closest.chain(miss).collect())?,
            any_hit: gather(groups().map(|group| (Stage::AnyHit, group.any_hit)).collect())?,
            intersection: gather(
                groups().map(|g| (Stage::Intersection, g.intersection)).collect(),
            )?,
        })
    }
}

fn pointee(graph: &Graph<'_>, ty: Handle<Type>) -> Option<Handle<Type>> {
    match graph.module.types[ty].inner {
        TypeInner::Pointer { base, space: AddressSpace::Function } => Some(base),
        _ => None,
    }
}

fn check(
    graph: &Graph<'_>,
    payloads: &[Option<Handle<Type>>],
    role: Stage,
    name: &str,
) -> Result<StageShader, PipelineError> {
    let (stage, function) = (role.name(), name.to_owned());
    let Some(id) = graph.find(name) else {
        return Err(PipelineError::MissingFunction { stage, function });
    };
    let (module, line) = (&graph.module, graph.line(graph.span(id).start));
    let naga::Function { arguments, result, .. } = &module.functions[id];
    let (counts, signature) = role.signature();
    let pointees: Option<Vec<_>> = arguments.iter().map(|a| pointee(graph, a.ty)).collect();
    let is_query = |&ty: &Handle<Type>| module.types[ty].name.as_deref() == Some("XboxRayQuery");
    let verdict = (role == Stage::AnyHit).then_some(&TypeInner::Scalar(Scalar::U32));
    let Some(pointees) = pointees.filter(|pointees| {
        counts.contains(&pointees.len())
            && pointees.first().is_none_or(is_query)
            && result.as_ref().map(|result| &module.types[result.ty].inner) == verdict
    }) else {
        return Err(PipelineError::Signature { stage, function, line, signature });
    };

    let ray_types = pointees.get(1).map(|&own| {
        let is_own =
            |ty| module.compare_types(&TypeResolution::Handle(ty), &TypeResolution::Handle(own));
        (0..payloads.len()).filter(|&ray| payloads[ray].is_some_and(is_own)).collect::<Vec<_>>()
    });
    if ray_types.as_ref().is_some_and(Vec::is_empty) {
        return Err(PipelineError::Payload { stage, function, line });
    }
    let summary = graph.summary(id);
    let is_hook = matches!(role, Stage::AnyHit | Stage::Intersection);
    let forbidden = [
        summary.traces_at.filter(|_| is_hook).zip(Some("TraceRay")),
        summary.reports_at.filter(|_| role != Stage::Intersection).zip(Some("`xrq_report_hit`")),
    ];
    match forbidden.into_iter().flatten().next() {
        Some((at, call)) => {
            Err(PipelineError::Call { stage, function, line: graph.line(at), call })
        }
        None => Ok(StageShader { id, numbers: Vec::new(), ray_types }),
    }
}
