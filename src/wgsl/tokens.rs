//! Splits WGSL into words and marks, for the few questions that must be asked before it compiles.

/// A word or a single mark, and the byte at which it starts.
pub(crate) type Token<'a> = (usize, &'a str);

/// The tokens of `source`, without its comments.
pub(crate) fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let is_word = unicode_ident::is_xid_continue;
    let mut rest = source;
    std::iter::from_fn(move || {
        rest = after_blanks(rest);
        let first = rest.chars().next()?;
        let length = match is_word(first) {
            true => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            false => first.len_utf8(),
        };
        let (token, start) = (&rest[..length], source.len() - rest.len());
        rest = &rest[length..];
        Some((start, token))
    })
}

fn after_blanks(mut text: &str) -> &str {
    const LINE_ENDS: [char; 7] = ['\n', '\u{b}', '\u{c}', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
    // Block comments nest.
    let mut depth = 0;
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix("/*") {
            (text, depth) = (rest, depth + 1);
        } else if depth == 0 {
            let Some(rest) = text.strip_prefix("//") else { return text };
            text = rest.trim_start_matches(|c| !LINE_ENDS.contains(&c));
        } else if let Some(rest) = text.strip_prefix("*/") {
            (text, depth) = (rest, depth - 1);
        } else {
            let Some(next) = text.chars().next() else { return text };
            text = &text[next.len_utf8()..];
        }
    }
}

/// The names that `source` declares outside all braces.
pub(crate) fn declarations(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut names, mut depth) = (tokens(source), Vec::new(), 0i64);
    while let Some((_, token)) = tokens.next() {
        depth += i64::from(token == "{") - i64::from(token == "}");
        if depth == 0 && ["fn", "const", "override", "struct", "alias", "var"].contains(&token) {
            names.extend(match tokens.next() {
                Some((_, "<")) => tokens.find(|&(_, token)| token == ">").and(tokens.next()),
                name => name,
            });
        }
    }
    names
}

#[test]
fn declarations_are_found_among_comments_and_templates() {
    let source = "/* fn a /* fn b */ fn c */ fn /**/ d() { const e = 1; } // fn f\r
        @group(0) var<storage, read> g: array<u32>; var h: sampler; alias é = f32; /* fn i";
    let names: Vec<_> = declarations(source).into_iter().map(|(_, name)| name).collect();
    assert_eq!(names, ["d", "g", "h", "é"]);
}
