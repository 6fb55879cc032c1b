//! Turns a descriptor into one compute shader.
//!
//! A draft, in which traces are stubs and so nothing is recursive, is checked first. Every mistake
//! in the caller's text is found there, at the caller's own line, before any of it is copied.

use naga::{ArraySize, TypeInner};

use super::graph::Graph;
use super::levels::Levels;
use super::stages::Stages;
use super::template::{self, files, fill, for_ray};
use super::{Faults, PipelineError, RayPipelineDescriptor, RayType};
use crate::limits::{MAX_DISPATCH_CELLS, MAX_INLINED_TRAVERSALS, MAX_RECURSION_DEPTH};
use crate::wgsl::{check_name, unfinished};
use crate::{Backend, QueryConfig, RayFlags, Shader, ShaderConfig, ShaderError, Target, compose};

const TRACE_STUB: &str = "fn RAY_trace(trace: XrqI_Trace, payload: ptr<function, PAYLOAD>) -> \
                          XrqTraced { return XrqTraced(); }\n";
const JUDGE_STUB: &str =
    "fn xrq_i_judge_report(q: ptr<function, XboxRayQuery>) -> u32 { return 0u; }\n";

/// A pipeline's compute shader. It needs no device.
#[derive(Clone, Debug)]
pub struct RayPipelineShader {
    /// The shader, whose entry point is `xrq_dispatch_rays`.
    pub shader: Shader,
    /// How many copies of the traversal a driver compiles for its traces. Compile time follows this.
    pub traversals: u64,
    pub(crate) record_bytes: u32,
}

impl RayPipelineDescriptor<'_> {
    /// Checks the shaders and generates the WGSL, as `RayPipeline::new`
    /// does.
    pub fn compose(&self) -> Result<RayPipelineShader, PipelineError> {
        self.check()?;
        let source = self.source.trim_start_matches('\u{feff}');
        let common = format!("{source}\n{}", self.interface());
        let stubs: String =
            self.ray_types.iter().map(|ray| for_ray(TRACE_STUB, ray, &[])).collect();
        let native = ShaderConfig {
            target: Target::Native,
            backend: Backend::Software,
            ..self.config.clone()
        };
        let draft = compose(&native, &format!("{common}{stubs}{JUDGE_STUB}"))
            .map_err(|error| self.blame(source, error))?;

        let graph = Graph::new(draft.source(), self.ray_types);
        let record_bytes = self.check_bindings(&graph.module)?;
        let stages = Stages::new(&graph, self)?;
        let levels = Levels::new(self, &graph, &stages);
        let traversals = levels.traversals();
        if traversals > MAX_INLINED_TRAVERSALS {
            let (count, most) = (traversals, MAX_INLINED_TRAVERSALS);
            return Err(PipelineError::TooManyTraversals { count, most });
        }

        let mut config = self.config.clone();
        config.queries.extend(self.ray_types.iter().map(|ray| self.query(ray)));
        let launch = fill(files!("grid", "launch"), &[("LAUNCHED_SHADER", self.ray_generation)]);
        let shader = compose(&config, &format!("{common}{launch}{}", levels.write()))
            .map_err(|error| self.blame(source, error))?;
        Ok(RayPipelineShader { shader, traversals, record_bytes })
    }

    fn types(&self) -> impl Iterator<Item = &str> {
        let payloads = self.ray_types.iter().filter_map(|ray| ray.payload);
        payloads.chain([self.attributes, self.record_data])
    }

    fn check(&self) -> Result<(), PipelineError> {
        if self.max_recursion_depth > MAX_RECURSION_DEPTH {
            return Err(PipelineError::Depth { depth: self.max_recursion_depth });
        }
        let skips = RayFlags::SKIP_TRIANGLES | RayFlags::SKIP_PROCEDURAL_PRIMITIVES;
        if !skips.contains(self.flags) || self.flags == skips {
            return Err(PipelineError::Flags { bits: self.flags.bits() });
        }
        for (index, ray) in self.ray_types.iter().enumerate() {
            check_name("a ray type", ray.name)?;
            if self.ray_types[..index].iter().any(|other| other.name == ray.name) {
                return Err(PipelineError::SameName { name: ray.name.to_owned() });
            }
            if !ray.flags.is_legal() {
                let (query, bits) = (ray.name.to_owned(), ray.flags.bits());
                return Err(ShaderError::Flags { query, bits }.into());
            }
        }
        Ok(self.types().try_for_each(|name| check_name("a type", name))?)
    }

    /// Everything that the caller's shaders can name.
    fn interface(&self) -> String {
        let group = self.table_group.to_string();
        let values = [
            ("ATTRIBUTES", self.attributes),
            ("RECORD_DATA", self.record_data),
            ("TABLE_GROUP", &group),
        ];
        let mut text = fill(files!("system", "tables"), &values);
        text += &format!("const XRQ_MAX_RECURSION_DEPTH = {}u;\n", self.max_recursion_depth);
        for (name, fault) in Faults::all().iter_names() {
            text += &format!("const XRQ_I_FAULT_{name} = {}u;\n", fault.bits());
        }
        for (kind, flag) in [
            ("TRIANGLES", RayFlags::SKIP_TRIANGLES),
            ("PROCEDURAL_PRIMITIVES", RayFlags::SKIP_PROCEDURAL_PRIMITIVES),
        ] {
            text += &format!("const XRQ_I_SKIPS_{kind} = {};\n", self.flags.contains(flag));
        }
        text.extend(self.ray_types.iter().map(|ray| match ray.payload {
            Some(_) => for_ray(files!("calls"), ray, &[]),
            None => for_ray(files!("calls_without_payload"), ray, &[]),
        }));
        text
    }

    /// A ray type's query, with only the hooks that some hit group can need.
    fn query(&self, ray: &RayType<'_>) -> QueryConfig {
        let name = template::prefix(ray);
        let RayType { flags, variant, stack_size, .. } = *ray;
        let mut query = QueryConfig { flags, variant, stack_size, ..QueryConfig::named(&name) };
        let (flags, groups) = (flags | self.flags, self.hit_groups);
        let judges = groups.iter().any(|g| g.any_hit.is_some() && g.intersection.is_none());
        if judges && !flags.intersects(RayFlags::NO_TRIANGLE_CANDIDATES) {
            query = query.with_any_hit(&format!("{name}_on_triangle"));
        }
        let intersects = groups.iter().any(|group| group.intersection.is_some());
        if intersects && !flags.contains(RayFlags::SKIP_PROCEDURAL_PRIMITIVES) {
            query = query.with_intersection(&format!("{name}_on_box"));
        }
        query
    }

    /// Checks that the tables have their group to themselves, and returns the size of a record.
    fn check_bindings(&self, module: &naga::Module) -> Result<u32, PipelineError> {
        let group = self.table_group;
        let mut record_bytes = 0;
        for (_, variable) in module.global_variables.iter() {
            let is_in_group = variable.binding.as_ref().is_some_and(|b| b.group == group);
            match (variable.name.as_deref().unwrap_or_default(), &module.types[variable.ty].inner) {
                ("xrq_i_tables", TypeInner::Struct { members, .. }) => {
                    if let TypeInner::Array { stride, size: ArraySize::Dynamic, .. } =
                        module.types[members[1].ty].inner
                    {
                        record_bytes = stride;
                    }
                }
                ("xrq_i_header" | "xrq_i_faults", _) => {}
                (name, _) if is_in_group => {
                    return Err(PipelineError::GroupTaken { group, variable: name.to_owned() });
                }
                _ => {}
            }
        }
        Ok(record_bytes)
    }

    /// An error in the generated text comes of an unfinished source or of a type that is named here.
    fn blame(&self, source: &str, error: ShaderError) -> PipelineError {
        let ShaderError::Wgsl { report, line } = error else { return error.into() };
        let line = line.filter(|&line| line as usize <= source.lines().count());
        let is_missing = |name: &&str| report.contains(&format!("identifier: `{name}`"));
        match (unfinished(source), self.types().find(is_missing)) {
            (Some(error), _) => error.into(),
            (_, Some(name)) if line.is_none() => {
                PipelineError::MissingType { name: name.to_owned() }
            }
            _ => ShaderError::Wgsl { report, line }.into(),
        }
    }
}

/// The kernel that turns an indirect grid into workgroup counts of at most `most_workgroups`.
pub(crate) fn indirect_kernel(most_workgroups: u32) -> String {
    format!(
        "const MOST_WORKGROUPS = {most_workgroups}u;\nconst MOST_CELLS = {MAX_DISPATCH_CELLS}u;\n\
             const GRID_TOO_LARGE = {}u;\n{}",
        Faults::GRID_TOO_LARGE.bits(),
        files!("grid", "indirect"),
    )
}
