//! Has Chromium compile every composed shader, since it rejects WGSL that naga accepts.

use xrq::Target;

use crate::{chromium, shaders};

/// naga takes this, and a browser wants parentheses.
const CONTROL: &str = "fn f(a: u32) -> u32 { return a * a ^ a; }";

#[test]
fn chromium_compiles_every_shader_without_a_warning() {
    let mut shaders = shaders::all(Target::Browser);
    if chromium::is_missing() {
        return;
    }
    shaders.push(("control".to_owned(), CONTROL.to_owned()));
    let script = |(name, source): &(String, String)| {
        format!("<script type=\"text/wgsl\" title=\"{name}\">{source}</script>")
    };
    let page =
        include_str!("browser.html").to_owned() + &String::from_iter(shaders.iter().map(script));
    let report = chromium::visit("index.html", [("index.html".to_owned(), page.into())].into());
    let count = format!("{} shaders", shaders.len());
    let lines: Vec<_> = report.lines().collect();
    assert!(
        matches!(lines[..], [only, last] if only.starts_with("control: error") && last == count),
        "{report}"
    );
}
