//! Drives the viewer on a virtual display, and checks its title and its pixels.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use xrq::HitStatus;

use crate::capture::sample;
use crate::cli::xrq;
use crate::rig::skip;

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

struct Screen {
    display: String,
    pixels: std::path::PathBuf,
    /// What the view looked like after each action so far.
    seen: Vec<Vec<u8>>,
}

impl Screen {
    fn xdotool(&self, line: &str) -> String {
        let mut command = Command::new("xdotool");
        let output = command.env("DISPLAY", &self.display).args(line.split(' ')).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Waits until the title has `words` and the middle of the view has changed to something new.
    fn expect(&mut self, words: &str) {
        let start = Instant::now();
        loop {
            let title = self.xdotool("search --name ^xrq: getwindowname");
            // The file is a header, and then four bytes for each pixel.
            let file = std::fs::read(&self.pixels).unwrap();
            let rows = file.rchunks_exact(1280 * 4).skip(200).take(400);
            let view: Vec<_> = rows.flat_map(|row| &row[600 * 4..1000 * 4]).copied().collect();
            let is_flat = view.chunks(4).all(|pixel| pixel == &view[..4]);
            if title.contains(words) && !is_flat && !self.seen.contains(&view) {
                return self.seen.push(view);
            }
            assert!(
                start.elapsed() < Duration::from_secs(90),
                "no {words:?} in {title:?}, or no new view"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

#[test]
fn each_view_the_overlays_and_picking_answer_to_input() {
    let desk = tempfile::tempdir().unwrap();
    let capture = sample();
    let others = capture.rays.iter().filter(|ray| ray.hit.status() != HitStatus::Triangle).count();
    capture.save(desk.path().join("rays.xrq")).unwrap();
    let mut server = Command::new("Xvfb");
    server
        .args("-displayfd 1 -nolisten tcp -screen 0 1280x800x24 -fbdir".split(' '))
        .arg(desk.path());
    let server = server.stdout(Stdio::piped()).spawn().map(Running);
    let (Ok(mut server), Ok(_)) = (server, Command::new("xdotool").arg("version").output()) else {
        return skip("Xvfb or xdotool is not installed");
    };
    let number = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let (display, pixels) = (format!(":{number}"), desk.path().join("Xvfb_screen0"));
    let viewer = xrq(desk.path(), "inspect rays.xrq --window").env("DISPLAY", &display).spawn();
    let _viewer = viewer.map(Running).unwrap();

    let mut screen = Screen { display, pixels, seen: Vec::new() };
    screen.expect("ao, as saved, short-stack | 256 of 256 matching rays");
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
        screen.expect(words);
    }
}
