//! The captured rays in the viewer: their filters, colours and lines.

use std::collections::BTreeSet;

use eframe::egui::{Color32, ComboBox, DragValue, RichText, Slider, Ui};
use xrq::inspect::CapturedRay;
use xrq::{Aabb, RayFlags};

use super::overlay::{Canvas, thin};
use crate::heat;
use crate::inspect::lines::{RESULTS, palette, segment};

const MOST_LINES: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
enum Colouring {
    Result,
    Flags,
    Tag,
    Cost,
}

#[derive(Clone, PartialEq)]
struct Filter {
    results: [bool; RESULTS.len()],
    flags: Option<u32>,
    tag: Option<u32>,
    steps: [u32; 2],
}

impl Filter {
    fn admits(&self, ray: &CapturedRay) -> bool {
        self.results[ray.hit.status() as usize]
            && self.flags.is_none_or(|flags| flags == ray.flags)
            && self.tag.is_none_or(|tag| tag == ray.tag)
            && (self.steps[0]..=self.steps[1]).contains(&ray.hit.iterations)
    }
}

pub struct RayView {
    pub is_shown: bool,
    colouring: Colouring,
    filter: Filter,
    lines: usize,
    /// The values that occur, in order.
    flags: Vec<u32>,
    tags: Vec<u32>,
    most_steps: u32,
    /// How many rays pass the filter, and some of them in random order.
    count: usize,
    chosen: Vec<usize>,
}

impl RayView {
    pub fn new(rays: &[CapturedRay]) -> Self {
        let values =
            |of: fn(&CapturedRay) -> u32| Vec::from_iter(BTreeSet::from_iter(rays.iter().map(of)));
        let most_steps = rays.iter().map(|ray| ray.hit.iterations).max().unwrap_or(0);
        let mut view = Self {
            is_shown: !rays.is_empty(),
            colouring: Colouring::Result,
            filter: Filter {
                results: [true; RESULTS.len()],
                flags: None,
                tag: None,
                steps: [0, most_steps],
            },
            lines: 500,
            flags: values(|ray| ray.flags),
            tags: values(|ray| ray.tag),
            most_steps,
            count: 0,
            chosen: Vec::new(),
        };
        view.choose(rays);
        view
    }

    fn choose(&mut self, rays: &[CapturedRay]) {
        self.chosen = (0..rays.len()).filter(|&index| self.filter.admits(&rays[index])).collect();
        self.count = self.chosen.len();
        thin(&mut self.chosen, MOST_LINES);
    }

    pub fn caption(&self) -> String {
        format!("{} of {} matching rays", self.count.min(self.lines), self.count)
    }

    pub fn controls(&mut self, ui: &mut Ui, rays: &[CapturedRay]) {
        ui.checkbox(&mut self.is_shown, "Captured rays (R)");
        let before = self.filter.clone();
        ui.horizontal(|ui| {
            use Colouring::*;
            ui.label("colour by");
            for (value, name) in
                [(Result, "result"), (Flags, "flags"), (Tag, "tag"), (Cost, "cost")]
            {
                ui.selectable_value(&mut self.colouring, value, name);
            }
        });
        ui.horizontal_wrapped(|ui| {
            for (is_on, (_, name, colour)) in self.filter.results.iter_mut().zip(RESULTS) {
                ui.checkbox(is_on, tinted(name, colour));
            }
        });
        choice(ui, "flags", &mut self.filter.flags, &self.flags, flag_names);
        choice(ui, "tag", &mut self.filter.tag, &self.tags, |tag| tag.to_string());
        ui.horizontal(|ui| {
            for (word, bound) in ["steps from", "to"].into_iter().zip(&mut self.filter.steps) {
                ui.label(word);
                ui.add(DragValue::new(bound).range(0..=self.most_steps));
            }
        });
        if self.colouring == Colouring::Cost {
            scale(ui, self.filter.steps[1]);
        }
        ui.add(Slider::new(&mut self.lines, 1..=MOST_LINES).logarithmic(true).text("lines"));
        if self.filter != before {
            self.choose(rays);
        }
        ui.label(self.caption());
    }

    pub fn draw(&self, canvas: &Canvas, rays: &[CapturedRay], bounds: Aabb) {
        let rank = |values: &[u32], value| palette(values.partition_point(|&v| v < value) as u32);
        for ray in self.chosen.iter().take(self.lines).filter(|_| self.is_shown).map(|&i| &rays[i])
        {
            let colour = match self.colouring {
                Colouring::Result => RESULTS[ray.hit.status() as usize].2,
                Colouring::Flags => rank(&self.flags, ray.flags),
                Colouring::Tag => rank(&self.tags, ray.tag),
                Colouring::Cost => heat::colour(ray.hit.iterations, self.filter.steps[1]),
            };
            if let Some(ends) = segment(ray, bounds) {
                canvas.line(ends, 1.0, colour);
                canvas.dot(ends[1], 2.0, colour);
            }
        }
    }
}

pub fn tinted(text: impl Into<String>, [r, g, b]: [u8; 3]) -> RichText {
    RichText::new(text).color(Color32::from_rgb(r, g, b))
}

/// The colours of costs from 0 to `top`.
fn scale(ui: &mut Ui, top: u32) {
    const PATCHES: u32 = 32;
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        ui.label("0 ");
        for [r, g, b] in (0..=PATCHES).map(|patch| heat::colour(patch, PATCHES)) {
            ui.monospace(RichText::new(" ").background_color(Color32::from_rgb(r, g, b)));
        }
        ui.label(format!(" {top} steps"));
    });
}

fn flag_names(bits: u32) -> String {
    let names: Vec<_> =
        RayFlags::from_bits_retain(bits).iter_names().map(|(name, _)| name).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ").to_lowercase() }
}

/// A list from which to choose one of `values`, each in the colour of its rays, or all.
fn choice(
    ui: &mut Ui,
    label: &str,
    chosen: &mut Option<u32>,
    values: &[u32],
    name: fn(u32) -> String,
) {
    // A tag can differ for every ray.
    const MOST_LISTED: usize = 256;
    let list = ComboBox::from_label(label).selected_text(chosen.map_or("all".to_owned(), name));
    list.truncate().width(230.0).show_ui(ui, |ui| {
        ui.selectable_value(chosen, None, "all");
        for (rank, &value) in (0..).zip(values).take(MOST_LISTED) {
            ui.selectable_value(chosen, Some(value), tinted(name(value), palette(rank)));
        }
        if let [first, ..] = values[MOST_LISTED.min(values.len())..] {
            let mut other = chosen.unwrap_or(first);
            if ui.add(DragValue::new(&mut other).prefix("other: ")).changed() {
                *chosen = Some(other);
            }
        }
    });
}
