//! What naga knows of the caller's functions: whom they call, where, and what memory they touch.

use std::collections::BTreeSet;
use std::ops::Range;

use naga::valid::{Capabilities, GlobalUse, ModuleInfo, ValidationFlags, Validator};
use naga::{Block, Function, Handle, Module, Statement};

use super::{RayType, template};
use crate::wgsl::reflect::calls_in;
use crate::wgsl::tokens::tokens;

pub(super) type Id = Handle<Function>;

/// What running a piece of code involves, with everything that it calls.
#[derive(Clone, Default)]
pub(super) struct Summary {
    /// For each ray type, the traces that a compiler which inlines every call would see.
    pub sites: Vec<u64>,
    /// The most traces on any one path, if no loop holds one.
    pub most_traces: u32,
    /// Where in the source the first call is that leads to a trace, and to `xrq_report_hit`.
    pub traces_at: Option<usize>,
    pub reports_at: Option<usize>,
    /// It traces in a loop, works with other invocations, or has a loop that a payload without an
    /// answer could keep from ending.
    pub resists_replay: bool,
    has_loop: bool,
    traces_payload: bool,
    /// Its own calls to functions that trace, with their places in the source.
    calls: Vec<(Id, Range<usize>)>,
}

impl Summary {
    /// Adds code that runs instead of this.
    fn or(mut self, other: Self) -> Self {
        self.sites.resize(self.sites.len().max(other.sites.len()), 0);
        self.sites.iter_mut().zip(other.sites).for_each(|(a, b)| *a = a.saturating_add(b));
        self.most_traces = self.most_traces.max(other.most_traces);
        self.traces_at = self.traces_at.or(other.traces_at);
        self.reports_at = self.reports_at.or(other.reports_at);
        self.resists_replay |= other.resists_replay;
        self.has_loop |= other.has_loop;
        self.traces_payload |= other.traces_payload;
        self.calls.extend(other.calls);
        self
    }

    /// Adds code that runs after this.
    fn then(mut self, next: Self) -> Self {
        self.resists_replay |= self.traces_payload && next.has_loop;
        Self { most_traces: self.most_traces.saturating_add(next.most_traces), ..self.or(next) }
    }
}

/// A valid shader in which every trace is a stub.
pub(super) struct Graph<'a> {
    source: &'a str,
    pub module: Module,
    info: ModuleInfo,
    summaries: Vec<Summary>,
}

impl<'a> Graph<'a> {
    pub fn new(source: &'a str, ray_types: &[RayType<'_>]) -> Self {
        let module = naga::front::wgsl::parse_str(source).expect("`compose` parsed it");
        let mut validator = Validator::new(ValidationFlags::empty(), Capabilities::all());
        let info = validator.validate(&module).expect("`compose` validated it");
        let stubs: Vec<_> = ray_types.iter().map(|ray| template::prefix(ray) + "_trace").collect();
        let mut graph = Self { source, module, info, summaries: Vec::new() };
        // naga lists each function after those that it calls.
        for (_, function) in graph.module.functions.iter() {
            let summary = match stubs.iter().position(|stub| function.name.as_ref() == Some(stub)) {
                Some(ray) => Summary {
                    sites: (0..=ray).map(|index| u64::from(index == ray)).collect(),
                    most_traces: 1,
                    traces_payload: ray_types[ray].payload.is_some(),
                    ..Summary::default()
                },
                None => graph.summarise(&function.body),
            };
            graph.summaries.push(summary);
        }
        graph
    }

    pub fn find(&self, name: &str) -> Option<Id> {
        self.module.functions.fetch_if(|function| function.name.as_deref() == Some(name))
    }

    /// Whether any function calls the one of this name.
    pub fn is_called(&self, name: &str) -> bool {
        let id = self.find(name);
        let mut functions = self.module.functions.iter();
        functions
            .any(|(_, caller)| calls_in(&caller.body).iter().any(|call| Some(call.callee) == id))
    }

    pub fn name(&self, id: Id) -> &str {
        self.module.functions[id].name.as_deref().unwrap_or_default()
    }

    pub fn summary(&self, id: Id) -> &Summary {
        &self.summaries[id.index()]
    }

    pub fn span(&self, id: Id) -> Range<usize> {
        self.module.functions.get_span(id).to_range().unwrap_or_default()
    }

    pub fn line(&self, offset: usize) -> u32 {
        naga::Span::from(offset..offset).location(self.source).line_number
    }

    /// The variables that a function uses in any of these `ways`, but for the system values, which
    /// every trace puts back.
    pub fn globals(&self, id: Id, ways: GlobalUse) -> BTreeSet<usize> {
        let variables = self.module.global_variables.iter().filter(|(handle, variable)| {
            self.info[id][*handle].intersects(ways)
                && variable.name.as_deref() != Some("xrq_i_call")
        });
        variables.map(|(handle, _)| handle.index()).collect()
    }

    /// Copies of the functions between `roots` and their traces, with `prefix` before their names.
    /// The stubs are renamed but not copied, so the caller says what a trace does in these copies.
    pub fn copy(&self, roots: impl IntoIterator<Item = Id>, prefix: &str) -> String {
        let (mut pending, mut done) = (Vec::from_iter(roots), BTreeSet::new());
        let mut text = String::new();
        while let Some(id) = pending.pop() {
            let calls = &self.summary(id).calls;
            if calls.is_empty() || !done.insert(id) {
                continue;
            }
            pending.extend(calls.iter().map(|(callee, _)| *callee));
            let span = self.span(id);
            let names = calls.iter().map(|(callee, span)| self.find_in(self.name(*callee), span));
            let mut from = span.start;
            let own_name = self.find_in(self.name(id), &(self.find_in("fn", &span)..span.end));
            for at in names.chain([own_name]).collect::<BTreeSet<_>>() {
                text.extend([&self.source[from..at], prefix]);
                from = at;
            }
            text.extend([&self.source[from..span.end], "\n"]);
        }
        text
    }

    fn find_in(&self, word: &str, span: &Range<usize>) -> usize {
        let found = tokens(&self.source[span.clone()]).find(|&(_, token)| token == word);
        span.start + found.expect("naga read it there").0
    }

    fn summarise(&self, block: &Block) -> Summary {
        let statements = block.span_iter().map(|(statement, span)| match statement {
            Statement::Block(block) => self.summarise(block),
            Statement::If { accept, reject, .. } => {
                self.summarise(accept).or(self.summarise(reject))
            }
            Statement::Switch { cases, .. } => cases
                .iter()
                .map(|case| self.summarise(&case.body))
                .fold(Summary::default(), Summary::or),
            Statement::Loop { body, continuing, .. } => {
                let inner = self.summarise(body).then(self.summarise(continuing));
                let resists_replay = inner.resists_replay || inner.most_traces > 0;
                Summary { has_loop: true, resists_replay, ..inner }
            }
            Statement::Call { function, .. } => {
                let (callee, span) = (self.summary(*function), span.to_range().unwrap_or_default());
                let traces = callee.most_traces > 0;
                let reports =
                    callee.reports_at.is_some() || self.name(*function) == "xrq_report_hit";
                Summary {
                    traces_at: traces.then_some(span.start),
                    reports_at: reports.then_some(span.start),
                    calls: traces.then_some((*function, span)).into_iter().collect(),
                    ..callee.clone()
                }
            }
            Statement::Emit(_)
            | Statement::Store { .. }
            | Statement::Return { .. }
            | Statement::Break
            | Statement::Continue => Summary::default(),
            _ => Summary { resists_replay: true, ..Summary::default() },
        });
        statements.fold(Summary::default(), Summary::then)
    }
}
