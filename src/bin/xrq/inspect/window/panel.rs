//! The viewer's controls and figures.

use clap::ValueEnum;
use eframe::egui::{Color32, DragValue, ScrollArea, Slider, TextStyle, Ui};

use super::Viewer;
use super::overlay::{Pick, kind};
use super::rays::tinted;
use super::stage::name;
use crate::options::Contents;
use crate::shading::Mode;

const HELP: &str = "Drag to orbit, right-drag to look, middle-drag to pan, scroll to zoom. \
    W A S D Q E fly, and Home returns. Click a pixel to follow its ray.";

impl Viewer {
    pub(super) fn panel(&mut self, ui: &mut Ui) {
        let settings = &mut self.settings;
        ui.strong("View (1 to 5)");
        choices(ui, &mut settings.mode);
        ui.add_enabled_ui(settings.mode == Mode::Heat, |ui| {
            ui.horizontal(|ui| {
                let mut is_fixed = settings.heat_max.is_some();
                let mut top = settings.heat_max.unwrap_or(self.stage.heat_top);
                ui.checkbox(&mut is_fixed, "Fix the heat scale at");
                is_fixed |= ui.add(DragValue::new(&mut top).range(1..=u32::MAX)).changed();
                settings.heat_max = is_fixed.then_some(top);
            });
        });
        ui.strong("Variant");
        choices(ui, &mut settings.query.variant);
        ui.strong("Builder");
        let has_meshes = matches!(self.stage.source.contents, Contents::Meshes(_));
        let builders = ui.add_enabled_ui(has_meshes, |ui| choices(ui, &mut settings.builder));
        builders.response.on_disabled_hover_text("An .xrq file is already built.");

        ui.separator();
        ui.checkbox(&mut self.shows_boxes, "Boxes (B)");
        self.shows_boxes |= ui.add(Slider::new(&mut self.depth, 1..=32).text("depth")).changed();
        let level = self.level.as_ref().filter(|_| self.shows_boxes);
        ui.label(level.map(|level| level.caption()).unwrap_or_default());
        if !self.stage.source.rays.is_empty() {
            ui.separator();
            self.rays.controls(ui, &self.stage.source.rays);
        }

        ui.separator();
        match &self.stage.remark {
            Ok(remark) => ui.label(remark),
            Err(error) => ui.colored_label(Color32::LIGHT_RED, error),
        };
        ui.strong("Frame times from here, for one sample");
        let times = self.stage.times.iter().filter(|((mode, ..), _)| *mode == self.settings.mode);
        for (&(_, builder, variant), time) in times {
            ui.monospace(format!("{time:8.2} ms  {}, {}", name(builder), name(variant)));
        }

        ui.separator();
        match &mut self.pick {
            Some(pick) => path(ui, pick),
            None => drop(ui.label(HELP)),
        }
    }
}

fn choices<T: ValueEnum + Copy + PartialEq>(ui: &mut Ui, chosen: &mut T) {
    ui.horizontal_wrapped(|ui| {
        for &value in T::value_variants() {
            ui.selectable_value(chosen, value, name(value));
        }
    });
}

fn path(ui: &mut Ui, pick: &mut Pick) {
    ui.strong("Picked ray (Esc drops it)");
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
