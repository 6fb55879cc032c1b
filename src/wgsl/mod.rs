//! Joins a caller's WGSL with the header that its query configurations need, and checks the result.

pub(crate) mod batch;
mod clash;
mod config;
mod error;
pub(crate) mod hardware;
mod header;
#[cfg(test)]
mod layout;
pub(crate) mod needs;
pub(crate) mod pipeline;
mod points;
mod reflect;
mod stack;
mod template;
mod tokens;
pub(crate) mod update;

pub use config::{
    Backend, Hooks, PointConfig, QueryConfig, ShaderConfig, StackStorage, Target, Variant,
};
pub use error::ShaderError;
use header::Uses;
use needs::Needs;
use reflect::unfinished;

use crate::format::VERSION;
use crate::limits::MAX_STACK_ENTRIES;

/// A caller's WGSL with the header after it, validated and ready to compile.
#[derive(Clone, Debug)]
pub struct Shader {
    source: String,
    config: ShaderConfig,
    warnings: Vec<String>,
    groups: Vec<u32>,
    pub(crate) needs: Needs,
    /// Whether the caller has workgroup variables, which WGSL must zero. The stack needs no zeroing.
    pub(crate) needs_zeroing: bool,
}

/// Appends the header to `source`, sizing the stack for the entry points that trace.
///
/// The caller's text comes first, so every compiler's messages carry the caller's line numbers.
pub fn compose(config: &ShaderConfig, source: &str) -> Result<Shader, ShaderError> {
    // Some editors write this mark, which WGSL does not allow.
    let source = source.trim_start_matches('\u{feff}');
    let (mut config, mut warnings) = (checked(config)?, Vec::new());

    // The code for points is left out if the shader can do without it.
    let (module, entries) = draft(&config, source).or_else(|error| {
        match std::mem::replace(&mut config.points.is_included, true) {
            true => Err(error),
            false => draft(&config, source),
        }
    })?;
    let uses = Uses::of(&reflect::reachable(&module, source.len()));
    warnings.extend(hardware::settle(&mut config, uses.counts_iterations)?);
    stack::settle(&mut config, &entries)?;
    if config.backend == Backend::Hardware {
        warnings.extend(hardware::exceptions(&config, &entries));
    }
    let header = header::write(&config, uses);
    if let Some(error) = clash::find(source, &header, &config, config.target == Target::Browser) {
        return Err(error);
    }
    let source = format!("{}{source}\n{header}", directives(&config));
    let needs = Needs::of(&config, &entries);
    let needs_zeroing = entries.iter().any(|entry| entry.needs_zeroing);
    let groups = entries.into_iter().flat_map(|entry| entry.groups).collect();
    Ok(Shader { source, config, warnings, groups, needs, needs_zeroing })
}

/// The checked shader with the smallest stacks and no optional part, which shows what each entry point calls.
fn draft(
    config: &ShaderConfig,
    source: &str,
) -> Result<(naga::Module, Vec<reflect::Entry>), ShaderError> {
    let mut small = config.clone().with_backend(Backend::Software);
    (small.points.storage, small.points.stack_size) = (StackStorage::Private, Some(1));
    for query in &mut small.queries {
        (query.storage, query.stack_size) = (StackStorage::Private, Some(1));
    }
    let header = header::write(&small, Uses::default());
    let text = format!("{source}\n{header}");
    let blame = |error| {
        unfinished(source)
            .or_else(|| clash::find(source, &header, config, true))
            .unwrap_or_else(|| blame_hook(config, error))
    };
    let module = reflect::parse(&text, source.len()).map_err(blame)?;
    let entries = reflect::entries(&module, &text, source.len()).map_err(blame)?;
    if config.target == Target::Native {
        reflect::check_pointers(&module, &text, source.len())?;
    }
    Ok((module, entries))
}

/// The header alone, for a caller that joins its own shaders. It may go before or after their text,
/// but WGSL wants every `enable` first, and the header opens with one for hardware.
///
/// Nothing about that text is checked, so the stack is private unless `config` states a workgroup
/// size, which makes the header one for compute shaders. An invocation past that size, or one that
/// has not called `xrq_begin`, then finds the same hits more slowly. Without `counts_iterations`
/// the header lacks the two functions that count and limit steps.
pub fn header(config: &ShaderConfig, counts_iterations: bool) -> Result<Shader, ShaderError> {
    let uses = Uses::unseen(counts_iterations);
    let (mut config, mut warnings) = (checked(config)?, Vec::new());
    warnings.extend(hardware::settle(&mut config, counts_iterations)?);
    for query in config.queries.iter_mut().filter(|_| config.workgroup_size.is_none()) {
        if query.storage == StackStorage::Workgroup {
            return Err(ShaderError::UnknownWorkgroupSize { query: query.name.clone() });
        }
        query.storage = StackStorage::Private;
    }
    if config.workgroup_size.is_none() {
        if config.points.storage == StackStorage::Workgroup {
            return Err(ShaderError::UnknownWorkgroupSize { query: stack::POINTS.to_owned() });
        }
        config.points.storage = StackStorage::Private;
    }
    stack::settle(&mut config, &[])?;
    let source = format!("{}{}", directives(&config), header::write(&config, uses));
    Ok(Shader {
        source,
        config,
        warnings,
        groups: Vec::new(),
        needs: Needs::default(),
        needs_zeroing: true,
    })
}

/// Checks that a complete shader which was composed earlier reads the format that this library
/// writes. With any other, all its rays would be refused as invalid.
pub fn check_header_version(source: &str) -> Result<(), ShaderError> {
    let source = source.trim_start_matches('\u{feff}');
    let module = reflect::parse(source, source.len())?;
    match reflect::constant(&module, "XRQ_FORMAT_VERSION") {
        Some(VERSION) => Ok(()),
        found => Err(ShaderError::Version { found }),
    }
}

impl Shader {
    /// The complete WGSL.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The configuration as it was settled: the back end, and each query's variant, storage and stack size.
    pub fn config(&self) -> &ShaderConfig {
        &self.config
    }

    /// Where the result differs from what was asked for, in plain words.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether an entry point uses a binding in `group`.
    pub(crate) fn uses_group(&self, group: u32) -> bool {
        self.groups.contains(&group)
    }
}

/// It shares the first line, to keep line numbers.
fn directives(config: &ShaderConfig) -> &'static str {
    if config.backend == Backend::Hardware { "enable wgpu_ray_query; " } else { "" }
}

/// A copy of `config`, if it is legal.
fn checked(config: &ShaderConfig) -> Result<ShaderConfig, ShaderError> {
    if config.capture == Some(config.group) {
        return Err(ShaderError::CaptureGroup { group: config.group });
    }
    config.points.procedural.iter().try_for_each(|hook| check_name("a hook", hook))?;
    if let Some(size) =
        config.points.stack_size.filter(|size| !(1..=MAX_STACK_ENTRIES).contains(size))
    {
        return Err(ShaderError::StackSize { query: stack::POINTS.to_owned(), size });
    }
    for (index, query) in config.queries.iter().enumerate() {
        let QueryConfig { name, flags, variant, stack_size, hooks, .. } = query;
        check_name("a query", name)?;
        for hook in [&hooks.any_hit, &hooks.intersection].into_iter().flatten() {
            check_name("a hook", hook)?;
        }
        hooks.state.iter().try_for_each(|state| check_name("a state type", state))?;
        let query = name.clone();
        if config.queries[..index].iter().any(|other| other.name == query) {
            return Err(ShaderError::SameName { name: query });
        }
        if !flags.is_legal() {
            return Err(ShaderError::Flags { query, bits: flags.bits() });
        }
        match (*stack_size, variant) {
            (Some(_), Variant::LongStack) => return Err(ShaderError::LongStackSize { query }),
            (Some(size), _) if !(1..=MAX_STACK_ENTRIES).contains(&size) => {
                return Err(ShaderError::StackSize { query, size });
            }
            _ => {}
        }
    }
    Ok(config.clone())
}

/// Names are written into the shader, so they must be nothing but names.
fn check_name(role: &'static str, name: &str) -> Result<(), ShaderError> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some(()).ok_or_else(|| ShaderError::Name { role, name: name.to_owned() })
}

/// An error in the generated call to a hook means that the hook is missing or has the wrong shape.
fn blame_hook(config: &ShaderConfig, error: ShaderError) -> ShaderError {
    let ShaderError::Wgsl { report, .. } = &error else { return error };
    if let Some(function) =
        config.points.procedural.clone().filter(|_| report.contains("fn xrq_i_procedural_point("))
    {
        let signature =
            format!("fn {function}(primitive: XrqPrimitive, point: vec3f) -> XrqProceduralPoint");
        return ShaderError::Hook { query: stack::POINTS.to_owned(), function, signature };
    }
    for QueryConfig { name, hooks, .. } in &config.queries {
        for (role, hook) in [("any_hit", &hooks.any_hit), ("intersection", &hooks.intersection)] {
            if let Some(function) =
                hook.clone().filter(|_| report.contains(&format!("fn {name}_i_{role}(")))
            {
                let state =
                    hooks.state.as_ref().map(|state| format!(", state: ptr<function, {state}>"));
                let signature = format!(
                    "fn {function}(q: ptr<function, XboxRayQuery>{})",
                    state.unwrap_or_default()
                );
                return ShaderError::Hook { query: name.clone(), function, signature };
            }
        }
    }
    error
}
