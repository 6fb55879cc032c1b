//! The camera that orbits, pans and flies.

use eframe::egui::{Key, PointerButton, Response, Ui};
use xrq::glam::{Quat, Vec3};
use xrq::model::Camera;

const RADIANS_PER_POINT: f32 = 0.005;

pub struct Navigator {
    pub camera: Camera,
    /// How far ahead the point lies about which it orbits. It also sets the speed of flight.
    pub distance: f32,
    home: (Camera, f32),
}

impl Navigator {
    pub fn new(camera: Camera, distance: f32) -> Self {
        Self { camera, distance, home: (camera, distance) }
    }

    /// Follows the pointer and the keys.
    pub fn steer(&mut self, ui: &Ui, view: &Response) {
        let before = self.camera;
        let [right, up, forward] = self.camera.axes();
        let drag = view.drag_delta();
        if view.dragged_by(PointerButton::Middle) {
            let per_point = self.camera.pixel_axes([1, view.rect.height() as u32])[1].length();
            self.camera.eye += (up * drag.y - right * drag.x) * per_point * self.distance;
        } else if drag != Default::default() {
            let pole = self.camera.up.normalize_or(Vec3::Y);
            // It stops short of the poles, where it would roll over.
            let height = forward.dot(pole).clamp(-1.0, 1.0).asin();
            let pitch = (height - drag.y * RADIANS_PER_POINT).clamp(-1.55, 1.55) - height;
            let turn = Quat::from_axis_angle(pole, -drag.x * RADIANS_PER_POINT)
                * Quat::from_axis_angle(right, pitch);
            self.camera.forward = turn * forward;
            if view.dragged_by(PointerButton::Primary) {
                self.camera.eye += (forward - self.camera.forward) * self.distance;
            }
        }
        let is_typing = ui.ctx().egui_wants_keyboard_input();
        ui.input(|input| {
            if view.hovered() {
                let nearer = self.distance * (-input.smooth_scroll_delta().y * 0.003).exp();
                self.camera.eye += forward * (self.distance - nearer);
                self.distance = nearer;
            }
            let keys = [(Key::W, Key::S, forward), (Key::D, Key::A, right), (Key::E, Key::Q, up)];
            for (more, less, axis) in keys.into_iter().filter(|_| !is_typing) {
                let sign = f32::from(input.key_down(more)) - f32::from(input.key_down(less));
                self.camera.eye += axis * (sign * self.distance * input.stable_dt.min(0.1));
            }
            if input.key_pressed(Key::Home) && !is_typing {
                (self.camera, self.distance) = self.home;
            }
        });
        // A key that is held sends no events.
        if before != self.camera {
            ui.ctx().request_repaint();
        }
    }
}
