//! The shape of the source: dependencies between its folders point one way, only some of them name
//! wgpu, and the manual's Rust is compiled.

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
        if ["lib", "bin"].contains(&own) {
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

#[test]
fn every_page_with_rust_in_it_is_compiled() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let lists = read("src/lib.rs".as_ref()) + &read("tests/composers/manual.rs".as_ref());
    for page in files(root.join("docs")).iter().filter(|page| read(page).contains("```rust")) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            lists.contains(&format!("/docs/{name}\"")) && !read(page).contains("```rust,ignore"),
            "{name}"
        );
    }
}
