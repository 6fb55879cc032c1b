//! The `eframe` example, on a virtual display.

use std::process::Command;

use crate::screen::{Screen, WIDTH};
use crate::skip::skip;

#[test]
fn the_example_shows_a_traced_scene_that_moves() {
    let program = std::env::current_exe()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name("examples")
        .join("eframe");
    if !program.exists() {
        return skip(
            "the example is not built: `cargo test` builds it, unless it is given `--test`",
        );
    }
    let Some(mut screen) = Screen::show(&mut Command::new(program)) else {
        return skip("Xvfb or xdotool is not installed");
    };
    screen.xdotool("search --sync --name eframe windowmove 0 0");
    let view = |screen: &Screen| -> Vec<_> {
        screen
            .pixels()
            .chunks(WIDTH)
            .take(480)
            .skip(40)
            .flat_map(|row| &row[..800])
            .copied()
            .collect()
    };
    let first = screen.wait_for(|screen| {
        let view = view(screen);
        let share = |is: fn([u8; 3]) -> bool| {
            view.iter().filter(|&&pixel| is(pixel)).count() * 100 / view.len()
        };
        // The shader's three kinds of colour: the sky, full shade, and sunlight.
        let shares = [
            share(|[r, _, b]| b > 250 && r < 110),
            share(|[r, _, b]| r == 51 && b > 70),
            share(|[r, _, b]| r > 140 && b < 170),
        ];
        shares
            .iter()
            .all(|&share| share >= 5)
            .then_some(view)
            .ok_or(format!("the shares are {shares:?}%"))
    });
    screen.wait_for(|screen| {
        let moved = view(screen).iter().zip(&first).filter(|(a, b)| a != b).count();
        (1000..first.len() / 3)
            .contains(&moved)
            .then_some(())
            .ok_or(format!("{moved} pixels have changed"))
    });
}
