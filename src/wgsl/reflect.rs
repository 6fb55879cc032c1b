//! What naga can tell about a shader: which entry points call what, and the memory they use.

use std::collections::HashSet;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Span, Statement, TypeInner};

use super::{QueryConfig, ShaderError};

/// One entry point.
pub(super) struct Entry {
    pub name: String,
    pub is_compute: bool,
    /// The invocations in a workgroup, unless its size is overridden.
    pub invocations: Option<u32>,
    /// The workgroup memory that the caller's own variables take, unless a size is overridden.
    pub workgroup_bytes: Option<u32>,
    /// Whether any of those variables must start as zeros. That of the batch kernels is written before it is read.
    pub needs_zeroing: bool,
    pub workgroup_size: [u32; 3],
    pub storage_buffers: u32,
    pub uniform_buffers: u32,
    /// The bind group of each resource that it uses.
    pub groups: Vec<u32>,
    /// One more than the highest of their binding numbers.
    pub bindings: u32,
    /// The names of the functions that it calls, directly or not.
    pub calls: HashSet<String>,
}

impl Entry {
    pub fn traces_with(&self, query: &QueryConfig) -> bool {
        self.calls.contains(&format!("{}_i_walk", query.name))
    }
}

/// The module of `source`, whose first `own_bytes` are the caller's.
pub(super) fn parse(source: &str, own_bytes: usize) -> Result<Module, ShaderError> {
    naga::front::wgsl::parse_str(source).map_err(|error| {
        let spans = error.labels().map(|(span, _)| span);
        let line = own_line(source, own_bytes, spans);
        ShaderError::Wgsl { report: error.emit_to_string(source), line }
    })
}

/// The error in a text that ends in the middle of something. With the header after it, the parser
/// would stumble there instead.
pub(crate) fn unfinished(source: &str) -> Option<ShaderError> {
    let source = source.trim_end();
    let error = naga::front::wgsl::parse_str(source).err()?;
    let at =
        error.location(source).filter(|at| (at.offset + at.length) as usize == source.len())?;
    Some(ShaderError::Wgsl { report: error.emit_to_string(source), line: Some(at.line_number) })
}

/// Validates `module` and describes its entry points.
pub(super) fn entries(
    module: &Module,
    source: &str,
    own_bytes: usize,
) -> Result<Vec<Entry>, ShaderError> {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator.validate(module).map_err(|error| {
        let spans = error.spans().map(|&(span, _)| span).collect::<Vec<_>>();
        let line = own_line(source, own_bytes, spans.into_iter().rev());
        ShaderError::Wgsl { report: error.emit_to_string(source), line }
    })?;
    let describe = |(index, entry): (usize, &naga::EntryPoint)| {
        let uses = info.get_entry_point(index);
        let used =
            || module.global_variables.iter().filter(|(handle, _)| !uses[*handle].is_empty());
        let own_variables =
            used().filter(|(_, variable)| variable.space == AddressSpace::WorkGroup);
        let is_ours =
            |name: &Option<String>| name.as_ref().is_some_and(|name| name == "xrq_i_batch_staged");
        let needs_zeroing =
            used().any(|(_, v)| v.space == AddressSpace::WorkGroup && !is_ours(&v.name));
        // WebGPU counts each variable as a multiple of 16 bytes.
        let sizes = own_variables.map(|(_, variable)| {
            let inner = &module.types[variable.ty].inner;
            let is_overridden =
                matches!(inner, naga::TypeInner::Array { size: naga::ArraySize::Pending(_), .. });
            (!is_overridden).then(|| inner.size(module.to_ctx()).next_multiple_of(16))
        });
        let count =
            |is: fn(AddressSpace) -> bool| used().filter(|(_, v)| is(v.space)).count() as u32;
        let mut calls = HashSet::new();
        collect_calls(module, &entry.function.body, &mut calls);
        let invocations = entry.workgroup_size.into_iter().fold(1, u32::saturating_mul);
        Entry {
            name: entry.name.clone(),
            is_compute: entry.stage == naga::ShaderStage::Compute,
            invocations: entry.workgroup_size_overrides.is_none().then_some(invocations),
            workgroup_bytes: sizes
                .into_iter()
                .try_fold(0u32, |sum, size| Some(sum.saturating_add(size?))),
            needs_zeroing,
            workgroup_size: entry.workgroup_size,
            storage_buffers: count(|space| matches!(space, AddressSpace::Storage { .. })),
            uniform_buffers: count(|space| space == AddressSpace::Uniform),
            groups: used()
                .filter_map(|(_, variable)| Some(variable.binding.as_ref()?.group))
                .collect(),
            bindings: used()
                .filter_map(|(_, v)| Some(v.binding.as_ref()?.binding.saturating_add(1)))
                .max()
                .unwrap_or(0),
            calls,
        }
    };
    Ok(module.entry_points.iter().enumerate().map(describe).collect())
}

/// The functions that can run: those that the entry points reach. A module with no entry point is a
/// library, and then each of the caller's own functions, in the first `own_bytes`, counts as one.
pub(super) fn reachable(module: &Module, own_bytes: usize) -> HashSet<String> {
    let is_own = |&(id, _): &(_, &Function)| {
        let span = module.functions.get_span(id).to_range();
        module.entry_points.is_empty() && span.is_some_and(|span| span.start < own_bytes)
    };
    let own = module.functions.iter().filter(is_own).map(|(_, function)| function);
    let mut calls = HashSet::new();
    for root in module.entry_points.iter().map(|entry| &entry.function).chain(own) {
        collect_calls(module, &root.body, &mut calls);
    }
    calls
}

/// The value of the `u32` constant called `name`.
pub(super) fn constant(module: &Module, name: &str) -> Option<u32> {
    let (_, constant) = module.constants.iter().find(|(_, c)| c.name.as_deref() == Some(name))?;
    match module.global_expressions[constant.init] {
        naga::Expression::Literal(naga::Literal::U32(value)) => Some(value),
        _ => None,
    }
}

fn own_line(source: &str, own_bytes: usize, spans: impl Iterator<Item = Span>) -> Option<u32> {
    let mut own = spans.filter(|span| span.to_range().is_some_and(|range| range.start < own_bytes));
    own.next().map(|span| span.location(source).line_number)
}

/// Refuses `&queries[i]` and `&record.query`, and the same for a hook's state or a payload. naga 31
/// validates such an argument, and then panics when a pipeline is made.
pub(super) fn check_pointers(
    module: &Module,
    source: &str,
    own_bytes: usize,
) -> Result<(), ShaderError> {
    let traces = |callee: &Function| {
        let mut called = HashSet::new();
        collect_calls(module, &callee.body, &mut called);
        let takes_query = callee.arguments.iter().any(|a| match module.types[a.ty].inner {
            TypeInner::Pointer { base, .. } => {
                matches!(
                    module.types[base].name.as_deref(),
                    Some("XboxRayQuery" | "XrqOverlapQuery")
                )
            }
            _ => false,
        });
        takes_query || called.iter().chain(&callee.name).any(|name| name.starts_with("xrq_"))
    };
    let functions = module.functions.iter().map(|(_, function)| function);
    for function in functions.chain(module.entry_points.iter().map(|entry| &entry.function)) {
        for Call { callee, arguments, span } in calls_in(&function.body) {
            let callee = &module.functions[callee];
            let is_partial = arguments.iter().zip(&callee.arguments).any(|(&given, declared)| {
                matches!(module.types[declared.ty].inner, TypeInner::Pointer { .. })
                    && matches!(
                        function.expressions[given],
                        Expression::Access { .. } | Expression::AccessIndex { .. }
                    )
            });
            if is_partial
                && traces(callee)
                && let Some(line) = own_line(source, own_bytes, [span].into_iter())
            {
                let function = callee.name.clone().unwrap_or_default();
                return Err(ShaderError::PartialPointer { function, line });
            }
        }
    }
    Ok(())
}

fn collect_calls(module: &Module, body: &Block, calls: &mut HashSet<String>) {
    let mut bodies = vec![body];
    while let Some(body) = bodies.pop() {
        for call in calls_in(body) {
            let function = &module.functions[call.callee];
            if calls.insert(function.name.clone().unwrap_or_default()) {
                bodies.push(&function.body);
            }
        }
    }
}

pub(super) struct Call<'a> {
    pub callee: Handle<Function>,
    arguments: &'a [Handle<Expression>],
    span: Span,
}

/// The calls that `body` itself makes.
pub(super) fn calls_in(body: &Block) -> Vec<Call<'_>> {
    let (mut blocks, mut calls) = (vec![body], Vec::new());
    while let Some(block) = blocks.pop() {
        for (statement, span) in block.span_iter() {
            match statement {
                Statement::Block(block) => blocks.push(block),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                Statement::Switch { cases, .. } => {
                    blocks.extend(cases.iter().map(|case| &case.body))
                }
                Statement::Call { function, arguments, .. } => {
                    calls.push(Call { callee: *function, arguments, span: *span });
                }
                _ => {}
            }
        }
    }
    calls
}
