//! Drives the viewer on a virtual display, and checks its title and its pixels.

use xrq::HitStatus;

use crate::capture::sample;
use crate::cli::xrq;
use crate::screen::{Screen, WIDTH};
use crate::skip::skip;

/// Waits until the title has `words`, and the middle of the view is none of those `seen` so far.
fn expect(screen: &mut Screen, seen: &mut Vec<Vec<[u8; 3]>>, words: &str) {
    let view = screen.wait_for(|screen| {
        let (title, pixels) =
            (screen.xdotool("search --name ^xrq: getwindowname"), screen.pixels());
        let rows = pixels.chunks(WIDTH).skip(200).take(400);
        let view: Vec<_> = rows.flat_map(|row| &row[600..1000]).copied().collect();
        let is_new = view.iter().any(|&pixel| pixel != view[0]) && !seen.contains(&view);
        (title.contains(words) && is_new)
            .then_some(view)
            .ok_or(format!("no {words:?} in {title:?}, or no new view"))
    });
    seen.push(view);
}

#[test]
fn each_view_the_overlays_and_picking_answer_to_input() {
    let desk = tempfile::tempdir().unwrap();
    let capture = sample();
    let others = capture.rays.iter().filter(|ray| ray.hit.status() != HitStatus::Triangle).count();
    capture.save(desk.path().join("rays.xrq")).unwrap();
    let Some(mut screen) = Screen::show(&mut xrq(desk.path(), "inspect rays.xrq --window")) else {
        return skip("Xvfb or xdotool is not installed");
    };
    let seen = &mut Vec::new();
    expect(&mut screen, seen, "ao, as saved, short-stack | 256 of 256 matching rays");
    screen.xdotool("search --name ^xrq: windowfocus --sync");
    for (action, words) in [
        ("key 2", "shadow"),
        ("key 4", "instance"),
        ("key 5", "normal"),
        // The other views go on changing as they gain samples. This one changes only with input.
        ("mousemove 227 98 click 1 key 3", "heat, as saved, long-stack"),
        // The box that shows the rays which hit a triangle.
        ("mousemove 66 295 click 1", &format!("| {others} of {others} matching rays")),
        ("key b", "boxes at depth 1"),
        ("mousemove 820 400 click 1", "hit instance"),
        ("click --repeat 3 4", "heat"),
    ] {
        screen.xdotool(action);
        expect(&mut screen, seen, words);
    }
}
