//! The viewer's controls and figures.

use clap::ValueEnum;
use eframe::egui::{Align2, Color32, DragValue, ScrollArea, Slider, TextStyle, Ui, Window};

use super::Viewer;
use super::overlay::{Pick, kind};
use super::rays::tinted;
use super::renderer::Frame;
use crate::shading::Mode;

const HELP: &str = "Drag to orbit, right-drag to look, middle-drag to pan, scroll to zoom. \
    W A S D Q E fly, and Home returns. Click a pixel to follow its ray.";

impl Viewer<'_> {
    pub(super) fn panel(&mut self, ui: &mut Ui) {
        let can_rebuild = self.can_rebuild();
        let settings = &mut self.settings;
        ui.strong("View (1 to 5)");
        choices(ui, &mut settings.mode);
        ui.add_enabled_ui(settings.mode == Mode::Heat, |ui| {
            ui.horizontal(|ui| {
                let mut is_fixed = settings.heat_max.is_some();
                let mut top = settings
                    .heat_max
                    .or(self.frame.as_ref().map(|frame| frame.heat_top))
                    .unwrap_or(1);
                ui.checkbox(&mut is_fixed, "Fix the heat scale at");
                is_fixed |= ui.add(DragValue::new(&mut top).range(1..=u32::MAX)).changed();
                settings.heat_max = is_fixed.then_some(top);
            });
        });
        ui.strong("Variant");
        choices(ui, &mut settings.query.variant);
        ui.strong("Builder");
        match can_rebuild {
            true => choices(ui, &mut settings.builder),
            false => drop(ui.label("An .xrq file is already built.")),
        }

        ui.separator();
        ui.checkbox(&mut self.shows_boxes, "Boxes (B)");
        self.shows_boxes |= ui.add(Slider::new(&mut self.depth, 1..=32).text("depth")).changed();
        let level = self.level.as_ref().filter(|_| self.shows_boxes);
        ui.label(level.map(|level| level.caption()).unwrap_or_default());
        if !self.file.rays.is_empty() {
            ui.separator();
            self.rays.controls(ui, &self.file.rays);
        }

        ui.separator();
        ui.label(HELP);
        ui.separator();
        match &self.frame {
            Some(frame) if frame.request.settings == self.settings => {
                figures(ui, frame, can_rebuild)
            }
            _ => drop(ui.label("Building, compiling and tracing…")),
        }
    }

    /// Lists the steps of the picked ray.
    pub(super) fn path(&mut self, ui: &Ui) {
        let Some(pick) = &mut self.pick else { return };
        let mut is_open = true;
        let window = Window::new("Picked ray").open(&mut is_open).default_size([240.0, 300.0]);
        let corner = ui.ctx().content_rect().shrink(8.0).right_top();
        window.pivot(Align2::RIGHT_TOP).default_pos(corner).show(ui.ctx(), |ui| steps(ui, pick));
        self.pick.take_if(|_| !is_open);
    }
}

pub fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn figures(ui: &mut Ui, frame: &Frame, names_builder: bool) {
    match &frame.picture {
        Ok((_, remark)) => ui.label(remark),
        Err(error) => ui.colored_label(Color32::LIGHT_RED, format!("{error:#}")),
    };
    let shown = frame.request.settings.mode;
    ui.strong(match shown {
        Mode::Heat => "Steps per ray, from this viewpoint",
        _ => "Milliseconds for one sample, from this viewpoint",
    });
    for (&(_, builder, variant), cost) in frame.costs.iter().filter(|(key, _)| key.0 == shown) {
        let builder = if names_builder { name(builder) } else { String::new() };
        ui.monospace(format!("{cost:9.2}  {:12} {builder}", name(variant)));
    }
}

fn choices<T: ValueEnum + Copy + PartialEq>(ui: &mut Ui, chosen: &mut T) {
    ui.horizontal_wrapped(|ui| {
        for &value in T::value_variants() {
            ui.selectable_value(chosen, value, name(value));
        }
    });
}

fn steps(ui: &mut Ui, pick: &mut Pick) {
    ui.label(pick.caption());
    pick.highlighted = None;
    let height = ui.text_style_height(&TextStyle::Monospace);
    ScrollArea::vertical().auto_shrink(false).show_rows(
        ui,
        height,
        pick.steps.len(),
        |ui, rows| {
            for index in rows {
                let step = &pick.steps[index];
                let (name, colour) = kind(step);
                let instance = step.instance.map(|index| format!(" #{index}")).unwrap_or_default();
                let text = format!("{:4} depth {:2} {name}{instance}", index + 1, step.depth);
                if ui.label(tinted(text, colour).monospace()).hovered() {
                    pick.highlighted = Some(index);
                }
            }
        },
    );
}
