//! An OBJ file's normals, texture coordinates and colours. What is wrong among them is left out.

use std::collections::HashMap;

use glam::{DVec3, Vec2, Vec3, Vec4};

use crate::import::file::{self, Fetch};
use crate::import::polygons::linear;
use crate::model::{Model, Shading};

/// What a corner has besides its position. Corners that differ in it get a vertex each.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Look {
    uv: Option<u32>,
    normal: Option<u32>,
    material: Option<u32>,
}

#[derive(Default)]
pub(super) struct Looks {
    /// For each corner of each face.
    pub corners: Vec<Look>,
    normals: Vec<Vec3>,
    uvs: Vec<Vec2>,
    /// For each position.
    colours: Vec<Option<Vec4>>,
    /// The number of each name.
    materials: HashMap<String, u32>,
    material: Option<u32>,
    libraries: Vec<String>,
}

fn numbers<const N: usize>(words: impl IntoIterator<Item = impl AsRef<str>>) -> Option<[f64; N]> {
    let numbers = words.into_iter().take(N).map(|word| word.as_ref().parse().ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Looks {
    pub fn statement(&mut self, statement: &str) {
        let (keyword, rest) = statement.split_once(char::is_whitespace).unwrap_or_default();
        let words = rest.split_whitespace();
        match keyword {
            "v" => self.colours.push(numbers(words.skip(3)).map(|rgb| linear(rgb.into(), 1.0))),
            "vn" => self.normals.push(
                DVec3::from(numbers(words).unwrap_or_default()).normalize_or_zero().as_vec3(),
            ),
            "vt" => {
                let [u, v] = numbers(words.chain(["0"])).unwrap_or_default();
                self.uvs.push(Vec2::new(u as f32, 1.0 - v as f32));
            }
            "usemtl" => {
                let count = self.materials.len() as u32;
                self.material =
                    Some(*self.materials.entry(rest.trim().to_owned()).or_insert(count));
            }
            "mtllib" if !self.libraries.iter().any(|known| known == rest.trim()) => {
                self.libraries.push(rest.trim().to_owned())
            }
            "f" => {
                for corner in words {
                    let mut indices =
                        corner.split('/').skip(1).map(|index| index.parse::<i64>().ok());
                    let [uv, normal] = [self.uvs.len(), self.normals.len()].map(|count| {
                        let index = indices.next().flatten()?;
                        u32::try_from(if index < 0 { count as i64 + index } else { index - 1 }).ok()
                    });
                    self.corners.push(Look { uv, normal, material: self.material });
                }
            }
            _ => {}
        }
    }

    /// Of vertices that are each a position and a look. A material's diffuse colour becomes that of its vertices.
    pub fn shading(&self, vertices: &[(u32, Look)], beside: Fetch, rest: &mut Model) -> Shading {
        let diffuse = self.diffuse_colours(beside, rest);
        let colour = |&(position, look): &(u32, Look)| {
            self.colours[position as usize].or_else(|| diffuse.get(&look.material?).copied())
        };
        Shading {
            normals: filled(
                vertices.iter().map(|(_, look)| self.normals.get(look.normal? as usize).copied()),
                Vec3::ZERO,
            ),
            uvs: filled(
                vertices.iter().map(|(_, look)| self.uvs.get(look.uv? as usize).copied()),
                Vec2::ZERO,
            ),
            colours: filled(vertices.iter().map(colour), Vec4::ONE),
            ..Shading::default()
        }
    }

    fn diffuse_colours(&self, beside: Fetch, rest: &mut Model) -> HashMap<u32, Vec4> {
        let mut colours = HashMap::new();
        for name in &self.libraries {
            let bytes = file::relative_path(name).and_then(|path| {
                rest.companions.push(path.clone());
                beside(&path)
            });
            let bytes = bytes.inspect_err(|fault| {
                rest.omissions.push(format!("the materials of {name:?} are white: {fault}"))
            });
            let mut material = None;
            for (_, line) in file::lines(&file::text(&bytes.unwrap_or_default())) {
                match line.split_once(char::is_whitespace).unwrap_or_default() {
                    ("newmtl", name) => material = self.materials.get(name.trim()).copied(),
                    ("Kd", rgb) => colours.extend(
                        material.zip(
                            numbers(rgb.split_whitespace())
                                .map(|rgb| DVec3::from(rgb).extend(1.0).as_vec4()),
                        ),
                    ),
                    _ => {}
                }
            }
        }
        colours
    }
}

/// The values with `absent` for those that are missing, or nothing if all are.
fn filled<T: Copy>(values: impl Iterator<Item = Option<T>> + Clone, absent: T) -> Vec<T> {
    let has_any = values.clone().any(|value| value.is_some());
    values.filter(|_| has_any).map(|value| value.unwrap_or(absent)).collect()
}
