//! The shape of the source: dependencies between its folders point one way, only some of them name
//! wgpu, and the manual's code is compiled and its links lead somewhere.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use syn::visit::Visit;

/// From the bottom up. A folder may use those of its own line and of the lines before it.
const LAYERS: [&[&str]; 12] = [
    &["limits", "atomic_file"],
    &["geometry"],
    &["format"],
    &["build"],
    &["scene"],
    &["archive", "cpu"],
    &["wgsl"],
    &["gpu"],
    &["model", "import"],
    &["effects"],
    &["batch"],
    &["inspect", "doctor", "demo"],
];

const MAY_NAME_WGPU: [&str; 5] = ["gpu", "effects", "inspect", "doctor", "demo"];

/// Every path in a file, be it in a `use` or in code.
#[derive(Default)]
struct Paths {
    all: Vec<Vec<String>>,
    prefix: Vec<String>,
}

impl Visit<'_> for Paths {
    fn visit_path(&mut self, path: &syn::Path) {
        self.all.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        use syn::UseTree::*;
        let length = self.prefix.len();
        match tree {
            Path(path) => self.prefix.push(path.ident.to_string()),
            Name(syn::UseName { ident }) | Rename(syn::UseRename { ident, .. }) => {
                self.all.push([&self.prefix[..], &[ident.to_string()]].concat());
            }
            Glob(_) => self.all.push([&self.prefix[..], &["*".to_owned()]].concat()),
            Group(_) => {}
        }
        syn::visit::visit_use_tree(self, tree);
        self.prefix.truncate(length);
    }

    /// A macro's body counts if it reads as items, or as a list of expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Ok(items) = call.parse_body::<syn::File>() {
            self.visit_file(&items);
        } else if let Ok(list) = call.parse_body_with(
            syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated,
        ) {
            list.iter().for_each(|expression| self.visit_expr(expression));
        }
    }
}

fn paths(file: &Path) -> Vec<Vec<String>> {
    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap());
    paths.all
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn level(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

/// The folder behind each name at the crate's root. The root may have no glob.
fn root_names(src: &Path) -> HashMap<String, String> {
    let mut names = HashMap::from([("blocking".to_owned(), "gpu".to_owned())]);
    for path in paths(&src.join("lib.rs")) {
        assert!(!path.contains(&"*".to_owned()), "{path:?}");
        let folder = if path[0] == "layer" { "gpu" } else { &path[0] };
        if level(folder).is_some() {
            names.insert(path[path.len() - 1].clone(), folder.to_owned());
        }
    }
    names
}

#[test]
fn dependencies_point_down_and_wgpu_stays_in_its_layer() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let names = root_names(&src);
    assert_eq!([&names["Scene"], &names["HostScene"], &names["compose"]], ["gpu", "scene", "wgsl"]);
    let mut faults = Vec::new();
    for file in files(src.clone()).iter().filter(|file| file.extension().is_some_and(|e| e == "rs"))
    {
        let relative = file.strip_prefix(&src).unwrap();
        let own = Path::new(relative.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        if ["lib", "bin", "guide"].contains(&own) {
            continue;
        }
        let own_level = level(own).unwrap_or_else(|| panic!("`{own}` is in no layer"));
        for path in paths(file) {
            let names_wgpu = path.iter().any(|name| name.starts_with("wgpu"));
            let mut is_wrong = names_wgpu && !MAY_NAME_WGPU.contains(&own);
            if path[0] == "crate"
                && let Some(name) = path.get(1).filter(|&name| name != "glam")
            {
                let used = names.get(name).unwrap_or(name);
                is_wrong |=
                    level(used).unwrap_or_else(|| panic!("`{used}` is in no layer")) > own_level;
            }
            faults.extend(
                is_wrong.then(|| format!("{} uses {}", relative.display(), path.join("::"))),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn in_root(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(in_root(path)).unwrap()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    files(in_root("docs")).into_iter().filter(|file| file.extension().is_some_and(|e| e == "md"))
}

/// The language and the text of each block of code.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
fn every_page_is_in_the_guide_and_so_is_compiled() {
    let guide = read("src/guide.rs");
    for page in pages() {
        let name = page.file_stem().unwrap().to_str().unwrap();
        let entry = format!("{}: \"../docs/{name}.md\"", name.replace('-', "_"));
        assert!(guide.contains(&entry), "src/guide.rs lacks `{entry}`");
        assert!(!read(&page).contains("```rust,ignore"), "{name}");
    }
}

/// `make test` runs the example, which compiles its WGSL.
#[test]
fn the_tutorial_quotes_its_example() {
    let sources = Vec::from_iter(files(in_root("examples/tutorial")).iter().map(read));
    for (_, code) in blocks(&read("docs/tutorial.md")).filter(|&(language, _)| language != "sh") {
        assert!(sources.iter().any(|source| source.contains(code)), "not in the example:\n{code}");
    }
}

#[test]
#[cfg(feature = "wgsl")]
fn the_shaders_of_the_manual_compose() {
    let hooked = xrq::QueryConfig::default().with_any_hit("alpha_test");
    for (name, query) in [
        ("own-shader", Default::default()),
        ("effects", Default::default()),
        ("nearest", Default::default()),
        ("wgsl", hooked),
    ] {
        let page = read(format!("docs/{name}.md"));
        let wgsl = blocks(&page).filter(|&(language, _)| language == "wgsl");
        let source = String::from_iter(wgsl.map(|(_, code)| code));
        assert!(!source.is_empty(), "{name}");
        xrq::compose(&xrq::ShaderConfig::default().with_queries([query]), &source).expect(name);
    }
}

/// The name by which a link finds a heading, on GitHub and in rustdoc.
fn anchor(heading: &str) -> String {
    let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    text.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).collect()
}

#[test]
fn every_link_of_the_manual_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages().chain(["README.md", "crates/bevy_xrq/README.md"].map(in_root)) {
        let prose = String::from_iter(read(&page).split("```").step_by(2));
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_heading = |line: &str| line.starts_with('#') && anchor(line) == heading;
            if !(file.exists() && (heading.is_empty() || read(&file).lines().any(is_heading))) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
