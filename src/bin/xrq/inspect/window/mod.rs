//! The viewer: a traced picture with boxes and rays over it, and a panel of controls.
//!
//! eframe draws the window through OpenGL, so it need not share this crate's version of wgpu. The
//! picture is traced on the wgpu device and read back.

mod navigation;
mod overlay;
mod panel;
mod rays;
mod stage;

use anyhow::{Result, anyhow};
use eframe::egui::{self, Color32, Key, Rect, Sense, Ui, pos2};
use navigation::Navigator;
use overlay::{Canvas, Level, Pick};
use rays::RayView;
use stage::{Settings, Stage};

use super::Arguments;
use crate::options::{Device, Loaded, Source};
use crate::shading::Mode;

const VIEWS: [(Key, Mode); 5] = [
    (Key::Num1, Mode::Ao),
    (Key::Num2, Mode::Shadow),
    (Key::Num3, Mode::Heat),
    (Key::Num4, Mode::Instance),
    (Key::Num5, Mode::Normal),
];

struct Viewer {
    stage: Stage,
    settings: Settings,
    navigator: Navigator,
    shows_boxes: bool,
    depth: u32,
    level: Option<Level>,
    rays: RayView,
    pick: Option<Pick>,
    title: String,
}

pub fn run(arguments: &Arguments, source: Source, loaded: Loaded, device: Device) -> Result<()> {
    let camera = arguments.camera.camera(&loaded)?;
    let distance = camera.focus_distance(&loaded.scene.cpu_tracer(loaded.tlas)?);
    let settings = Settings::new(arguments.builder, arguments.query);
    let viewer = Viewer {
        rays: RayView::new(&source.rays),
        stage: Stage::new(source, loaded, device, settings.builder)?,
        settings,
        navigator: Navigator::new(camera, distance),
        shows_boxes: false,
        depth: 1,
        level: None,
        pick: None,
        title: String::new(),
    };
    let viewport = egui::ViewportBuilder::default().with_inner_size([1280.0, 800.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    eframe::run_native("xrq", options, Box::new(|_| Ok(Box::new(viewer)))).map_err(|error| {
        anyhow!(
            "the viewer needs a display (X11 or Wayland, on Linux) with OpenGL, and none opened. \
             `xrq inspect` and `xrq render --mode heat` need none. The cause: {error}"
        )
    })
}

impl eframe::App for Viewer {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let builder = self.settings.builder;
        if !ui.ctx().egui_wants_keyboard_input() {
            self.read_keys(ui);
        }
        egui::Panel::left("controls").exact_size(300.0).resizable(false).show(ui, |ui| {
            egui::ScrollArea::vertical().show(ui, |ui| self.panel(ui));
        });
        if builder != self.settings.builder {
            (self.level, self.pick) = (None, None);
        }
        egui::CentralPanel::no_frame().show(ui, |ui| self.viewport(ui));
        self.update_title(ui);
    }
}

impl Viewer {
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
        let (rect, is_moving) = (response.rect, self.navigator.steer(ui, &response));
        let camera = self.navigator.camera;
        if let Some(texture) = self.stage.picture(ui.ctx(), self.settings, camera, rect, is_moving)
        {
            let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
            painter.image(texture, rect, whole, Color32::WHITE);
        }
        let loaded = &self.stage.loaded;
        let Ok(tracer) = loaded.scene.cpu_tracer(loaded.tlas) else { return };
        let canvas = Canvas::new(painter, rect, camera, self.navigator.distance);
        if let Some(at) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            self.pick = Some(Pick::new(&tracer, &loaded.model.alpha, canvas.ray(at)));
            ui.ctx().request_repaint();
        }
        if self.shows_boxes {
            if self.level.as_ref().is_none_or(|level| level.depth != self.depth) {
                self.level = Some(Level::new(&tracer, self.depth));
                ui.ctx().request_repaint();
            }
            self.level.iter().for_each(|level| level.draw(&canvas));
        }
        if let Ok(bounds) = loaded.scene.bounds(loaded.tlas) {
            self.rays.draw(&canvas, &self.stage.source.rays, bounds);
        }
        self.pick.iter().for_each(|pick| pick.draw(&canvas));
    }

    /// The title says what is on show, so that a screenshot explains itself.
    fn update_title(&mut self, ui: &Ui) {
        let level = self.level.as_ref().filter(|_| self.shows_boxes);
        let parts = [
            Some(format!("xrq: {}", self.stage.source.name)),
            self.stage.caption(),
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
