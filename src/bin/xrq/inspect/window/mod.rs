//! The viewer: a traced picture with boxes and rays over it, and a panel of controls.
//!
//! eframe draws the window through OpenGL, so it need not share this crate's version of wgpu. The
//! picture is traced on the wgpu device and read back.

mod navigation;
mod overlay;
mod panel;
mod rays;
mod renderer;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Result, anyhow};
use eframe::egui::{self, Color32, Key, Rect, Sense, TextureHandle, Ui, pos2};
use navigation::Navigator;
use overlay::{Canvas, Level, Pick};
use panel::name;
use rays::RayView;
use renderer::{Frame, Renderer, Request, Settings, Trees};
use xrq::batch::Contents;
use xrq::limits::MAX_PICTURE_SIDE;

use super::Arguments;
use crate::load::SceneFile;
use crate::shading::Mode;

const VIEWS: [(Key, Mode); 5] = [
    (Key::Num1, Mode::Ao),
    (Key::Num2, Mode::Shadow),
    (Key::Num3, Mode::Heat),
    (Key::Num4, Mode::Instance),
    (Key::Num5, Mode::Normal),
];

struct Viewer<'a> {
    file: &'a SceneFile,
    settings: Settings,
    navigator: Navigator,
    requests: Sender<Request>,
    frames: Receiver<Frame>,
    /// The last request, and the last frame, which may still answer an earlier one.
    asked: Option<Request>,
    frame: Option<Frame>,
    texture: Option<TextureHandle>,
    shows_boxes: bool,
    depth: u32,
    level: Option<Level>,
    rays: RayView,
    pick: Option<Pick>,
    title: String,
}

pub fn run(arguments: &Arguments, file: &SceneFile) -> Result<()> {
    let Arguments { builder, query, .. } = *arguments;
    let renderer = Renderer::new(file, builder)?;
    let camera = arguments.camera.camera(&file.name, &renderer.raycaster, [1, 1])?;
    let distance = camera.focus_distance(&renderer.raycaster.cpu_tracer());
    let ((requests, inbox), (outbox, frames)) = (channel(), channel());
    let viewer = Viewer {
        file,
        settings: Settings { mode: Mode::default(), builder, query, heat_max: None },
        navigator: Navigator::new(camera, distance),
        requests,
        frames,
        asked: None,
        frame: None,
        texture: None,
        shows_boxes: false,
        depth: 1,
        level: None,
        rays: RayView::new(&file.rays),
        pick: None,
        title: String::new(),
    };
    let viewport = egui::ViewportBuilder::default().with_inner_size([1280.0, 800.0]);
    let options =
        eframe::NativeOptions { viewport, renderer: eframe::Renderer::Glow, ..Default::default() };
    let result = std::thread::scope(|scope| {
        let start = |creation: &eframe::CreationContext<'_>| {
            let context = creation.egui_ctx.clone();
            // The colours of rays and boxes are chosen for a dark ground.
            context.set_theme(egui::Theme::Dark);
            let show = move |frame| outbox.send(frame).map_or((), |()| context.request_repaint());
            scope.spawn(|| renderer.serve(inbox, show));
            Ok(Box::new(viewer) as Box<dyn eframe::App>)
        };
        eframe::run_native("xrq", options, Box::new(start))
    });
    result.map_err(|error| {
        anyhow!(
            "the viewer needs a display (X11 or Wayland, on Linux) with OpenGL, and none opened. \
             `xrq inspect` and `xrq render --mode heat` need none. The cause: {error}"
        )
    })
}

impl eframe::App for Viewer<'_> {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        if let Some(frame) = self.frames.try_iter().last() {
            self.receive(ui, frame);
        }
        if !ui.ctx().egui_wants_keyboard_input() {
            self.read_keys(ui);
        }
        egui::Panel::left("controls").exact_size(360.0).resizable(false).show(ui, |ui| {
            egui::ScrollArea::vertical().show(ui, |ui| self.panel(ui));
        });
        egui::CentralPanel::no_frame().show(ui, |ui| self.viewport(ui));
        self.path(ui);
        self.update_title(ui);
    }
}

impl Viewer<'_> {
    fn can_rebuild(&self) -> bool {
        matches!(self.file.contents, Contents::Meshes(_))
    }

    fn receive(&mut self, ui: &Ui, frame: Frame) {
        self.texture = frame.picture.as_ref().ok().map(|(image, _)| {
            ui.ctx().load_texture("picture", image.clone(), egui::TextureOptions::LINEAR)
        });
        if self.frame.as_ref().is_some_and(|last| !Arc::ptr_eq(&last.trees, &frame.trees)) {
            // The same ray goes through the new trees.
            self.pick = self.pick.take().and_then(|pick| Pick::new(&frame.trees, pick.ray));
            self.level = None;
        }
        self.frame = Some(frame);
    }

    fn read_keys(&mut self, ui: &Ui) {
        ui.input(|input| {
            if let Some(&(_, mode)) = VIEWS.iter().find(|(key, _)| input.key_pressed(*key)) {
                self.settings.mode = mode;
            }
            self.shows_boxes ^= input.key_pressed(Key::B);
            self.rays.is_shown ^= input.key_pressed(Key::R);
            self.pick.take_if(|_| input.key_pressed(Key::Escape));
        });
    }

    fn viewport(&mut self, ui: &mut Ui) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::click_and_drag());
        self.navigator.steer(ui, &response);
        let (rect, pixels) = (response.rect, response.rect.size() * ui.ctx().pixels_per_point());
        let size = [pixels.x, pixels.y].map(|side| (side as u32).clamp(1, MAX_PICTURE_SIDE));
        let request = Request { settings: self.settings, camera: self.navigator.camera, size };
        if self.asked.replace(request) != Some(request) {
            self.requests.send(request).expect("the renderer serves as long as the window is open");
        }

        let Some(frame) = &self.frame else { return };
        if let Some(texture) = &self.texture {
            let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
            painter.image(texture.id(), rect, whole, Color32::WHITE);
        }
        let Trees { scene, tlas } = &*frame.trees;
        let Ok(tracer) = scene.cpu_tracer(*tlas) else { return };
        // Lines keep to the picture's camera, so that the two never part.
        let canvas = Canvas::new(painter, rect, frame.request.camera, self.navigator.distance);
        if let Some(at) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            self.pick = Pick::new(&frame.trees, canvas.ray(at));
        }
        if self.shows_boxes {
            if self.level.as_ref().is_none_or(|level| level.depth != self.depth) {
                self.level = Some(Level::new(&tracer, self.depth));
                ui.ctx().request_repaint();
            }
            self.level.iter().for_each(|level| level.draw(&canvas));
        }
        if let Ok(bounds) = scene.bounds(*tlas) {
            self.rays.draw(&canvas, &self.file.rays, bounds);
        }
        self.pick.iter().for_each(|pick| pick.draw(&canvas));
    }

    fn caption(&self, frame: &Frame) -> Option<String> {
        let Settings { mode, builder, query, .. } = frame.request.settings;
        let builder = if self.can_rebuild() { name(builder) } else { "as saved".to_owned() };
        let names = [name(mode), builder, name(query.variant)].join(", ");
        frame
            .picture
            .as_ref()
            .map_or(Some("error".to_owned()), |_| (!frame.is_draft).then_some(names))
    }

    /// The title says what is on show, so that a screenshot explains itself.
    fn update_title(&mut self, ui: &Ui) {
        let level = self.level.as_ref().filter(|_| self.shows_boxes);
        let parts = [
            Some(format!("xrq: {}", self.file.name)),
            self.frame.as_ref().and_then(|frame| self.caption(frame)),
            level.map(Level::caption),
            self.rays.is_shown.then(|| self.rays.caption()),
            self.pick.as_ref().map(Pick::caption),
        ];
        let title = parts.into_iter().flatten().collect::<Vec<_>>().join(" | ");
        if title != self.title {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}
