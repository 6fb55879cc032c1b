//! A virtual display, on which a test can start a program and read what it shows.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub const WIDTH: usize = 1280;
const HEIGHT: usize = 800;

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

pub struct Screen {
    program: Running,
    _server: Running,
    display: String,
    folder: tempfile::TempDir,
}

impl Screen {
    /// Starts `program` on a display of its own. `None` means that Xvfb or xdotool is not installed.
    pub fn show(program: &mut Command) -> Option<Self> {
        Command::new("xdotool").arg("version").output().ok()?;
        let folder = tempfile::tempdir().unwrap();
        let mut server = Command::new("Xvfb");
        server.args(
            format!("-displayfd 1 -nolisten tcp -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir").split(' '),
        );
        let mut server = Running(server.arg(folder.path()).stdout(Stdio::piped()).spawn().ok()?);
        let number =
            BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let display = format!(":{number}");
        let program = program
            .env("DISPLAY", &display)
            .env_remove("WAYLAND_DISPLAY")
            .spawn()
            .map(Running)
            .unwrap();
        Some(Self { program, _server: server, display, folder })
    }

    pub fn xdotool(&self, line: &str) -> String {
        let mut command = Command::new("xdotool");
        let output = command.env("DISPLAY", &self.display).args(line.split(' ')).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The red, green and blue of each pixel, row by row.
    pub fn pixels(&self) -> Vec<[u8; 3]> {
        // The file is a header, and then four bytes for each pixel.
        let file = std::fs::read(self.folder.path().join("Xvfb_screen0")).unwrap();
        let pixels = file[file.len() - 4 * WIDTH * HEIGHT..].chunks(4);
        pixels.map(|pixel| [pixel[2], pixel[1], pixel[0]]).collect()
    }

    /// Waits until `check` passes. Its error says what is missing.
    pub fn wait_for<T>(&mut self, mut check: impl FnMut(&Self) -> Result<T, String>) -> T {
        let start = Instant::now();
        loop {
            assert_eq!(self.program.0.try_wait().unwrap(), None, "the program has ended");
            match check(self) {
                Ok(value) => return value,
                Err(missing) => assert!(start.elapsed() < Duration::from_secs(90), "{missing}"),
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
