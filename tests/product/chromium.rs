//! Serves some files to headless Chromium, and waits for what the page posts back.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::skip::skip;

/// The bytes at each path, which has no leading slash.
pub type Site = HashMap<String, Vec<u8>>;

/// Whether the test must be skipped.
pub fn is_missing() -> bool {
    let is_missing = Command::new("chromium").arg("--version").output().is_err();
    if is_missing {
        skip("`chromium` is not on PATH");
    }
    is_missing
}

/// Answers one request, and returns its body.
fn serve(mut stream: &TcpStream, site: &Site) -> io::Result<String> {
    let mut request = BufReader::new(stream);
    let lines = request.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let body = io::read_to_string(request.take(head.iter().find_map(length).unwrap_or(0)))?;
    let path = head.first().and_then(|line| line.split(' ').nth(1)?.strip_prefix('/'));
    let kind = match path.and_then(|path| path.rsplit('.').next()) {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    };
    let file = path.and_then(|path| site.get(path));
    let status = if file.is_some() || !body.is_empty() { "200 OK" } else { "404 Not Found" };
    write!(stream, "HTTP/1.0 {status}\r\nContent-Type: {kind}\r\n\r\n")?;
    stream.write_all(file.map_or(&[], |file| file))?;
    Ok(body)
}

/// What the page at `path` posts back.
pub fn visit(path: &str, site: Site) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/{path}", listener.local_addr().unwrap());
    let (site, (sender, posts)) = (Arc::new(site), mpsc::channel());
    // A browser also opens connections on which it sends nothing, so each gets a thread.
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (site, sender) = (Arc::clone(&site), sender.clone());
            let posted = move || serve(&stream, &site).ok().filter(|body| !body.is_empty());
            std::thread::spawn(move || posted().map(|body| sender.send(body)));
        }
    });

    let profile = tempfile::tempdir().unwrap();
    #[cfg(unix)]
    let is_root = std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0;
    #[cfg(not(unix))]
    let is_root = false;
    let mut chromium = Command::new("chromium")
        .args(["--headless", "--enable-unsafe-webgpu", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update", "--disable-quic"])
        // Without these, drawing to a canvas loses the device on a machine with no GPU.
        .args(["--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-angle=swiftshader"])
        .arg("--use-webgpu-adapter=swiftshader")
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(url)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let report = posts.recv_timeout(Duration::from_secs(300));
    chromium.kill().unwrap();
    chromium.wait().unwrap();
    report.expect("Chromium posted nothing")
}
