//! Checked random access to glTF accessors of any component type.
//!
//! The `gltf` crate's iterators trust the file and read no quantised data. Nothing is copied here,
//! so a primitive pays only for the elements that it uses.

use std::cell::OnceCell;
use std::rc::Rc;

use glam::DVec4;
use gltf::json::accessor::{ComponentType, Type};
use gltf::json::{self, Index};

use super::buffers::{Buffers, once, slice};
use super::compressed::Column;
use super::document::{lookup, valid};
use crate::import::error::{Fault, Within, check_limit, check_present};
use crate::limits::MAX_UNSTORED_ELEMENTS;

/// Elements at a fixed stride, all within `bytes`.
#[derive(Clone, Copy)]
struct Elements<'a> {
    bytes: &'a [u8],
    stride: usize,
    count: usize,
    component: ComponentType,
}

impl Elements<'_> {
    #[inline]
    fn get(&self, element: usize, component: usize) -> f64 {
        let bytes = &self.bytes[element * self.stride + component * self.component.size()..];
        let pair = || [bytes[0], bytes[1]];
        let word = || [bytes[0], bytes[1], bytes[2], bytes[3]];
        match self.component {
            ComponentType::I8 => bytes[0].cast_signed().into(),
            ComponentType::U8 => bytes[0].into(),
            ComponentType::I16 => i16::from_le_bytes(pair()).into(),
            ComponentType::U16 => u16::from_le_bytes(pair()).into(),
            ComponentType::U32 => u32::from_le_bytes(word()).into(),
            ComponentType::F32 => f32::from_le_bytes(word()).into(),
        }
    }
}

/// A file's accessors, each checked once, when it is first used.
pub(super) struct Accessors<'a> {
    pub buffers: &'a Buffers<'a>,
    opened: Vec<OnceCell<Accessor<'a>>>,
}

impl<'a> Accessors<'a> {
    pub fn new(buffers: &'a Buffers<'a>) -> Self {
        let opened = buffers.document.accessors.iter().map(|_| OnceCell::new()).collect();
        Self { buffers, opened }
    }

    /// An accessor that must have one of `types` and at least `count` elements.
    pub fn get(
        &self,
        index: Index<json::Accessor>,
        types: &[Type],
        count: usize,
    ) -> Result<&Accessor<'a>, Fault> {
        let json = lookup(&self.buffers.document.accessors, index, "accessors")?;
        let accessor = once(&self.opened[index.value()], || Accessor::open(self.buffers, json));
        accessor
            .and_then(|accessor| accessor.check(types, count).map(|()| accessor))
            .within("accessor", index)
    }
}

/// Pairs of an element and its place among the sparse values, sorted.
type Places = Rc<[(usize, usize)]>;

#[derive(Clone)]
pub(super) struct Accessor<'a> {
    pub count: usize,
    kind: Type,
    /// The stored value that means 1, if the accessor is normalised.
    unit: Option<f64>,
    dense: Option<Elements<'a>>,
    sparse: Option<(Places, Elements<'a>)>,
}

impl<'a> Accessor<'a> {
    fn open(buffers: &'a Buffers, json: &json::Accessor) -> Result<Self, Fault> {
        let kind = valid(json.type_, "type")?;
        let width = kind.multiplicity();
        let component = valid(json.component_type, "componentType")?.0;
        let elements = |view, offset, count: u64, component: ComponentType, width| {
            let (bytes, stride) = buffers.view(view)?;
            let size = component.size() * width;
            let stride = stride.unwrap_or(size);
            if stride < size {
                let message = format_args!("a stride of {stride} is less than its {size} bytes");
                return Err(Fault::malformed(message));
            }
            let span = |last: u64| last.saturating_mul(stride as u64).saturating_add(size as u64);
            let bytes = slice(bytes, offset, count.checked_sub(1).map_or(0, span))?;
            Ok(Elements { bytes, stride, count: count as usize, component })
        };
        let (offset, count) = (json.byte_offset.map_or(0, |offset| offset.0), json.count.0);
        let dense = json.buffer_view.map(|view| elements(view, offset, count, component, width));
        let sparse = json.sparse.as_ref().map(|sparse| {
            let (indices, values, count) = (&sparse.indices, &sparse.values, sparse.count.0);
            let kind = valid(indices.component_type, "componentType")?.0;
            let indices = elements(indices.buffer_view, indices.byte_offset.0, count, kind, 1)?;
            let values =
                elements(values.buffer_view, values.byte_offset.0, count, component, width);
            let mut places: Vec<_> =
                (0..indices.count).map(|place| (indices.get(place, 0) as usize, place)).collect();
            places.sort_unstable();
            let needed = places.last().map_or(0, |last| (last.0 as u64).saturating_add(1));
            check_present(needed, json.count.0, "elements")?;
            Ok((places.into(), values?))
        });
        Ok(Self {
            count: usize::try_from(count).unwrap_or(usize::MAX),
            kind,
            unit: unit(component).filter(|_| json.normalized),
            dense: dense.transpose()?,
            sparse: sparse.transpose().map_err(|fault: Fault| fault.at("sparse data"))?,
        })
    }

    /// An accessor whose data is a column of a Draco mesh.
    pub fn unpacked(column: &'a Column, is_normalised: bool) -> Result<Self, Fault> {
        let Column { ref bytes, count, component, width } = *column;
        let kinds = [Type::Scalar, Type::Vec2, Type::Vec3, Type::Vec4];
        let kind = kinds.into_iter().find(|kind| kind.multiplicity() == width);
        let kind = kind.ok_or_else(|| {
            Fault::malformed(format_args!("a Draco attribute has {width} components"))
        })?;
        let dense = Some(Elements { bytes, stride: width * component.size(), count, component });
        Ok(Self {
            count,
            kind,
            unit: unit(component).filter(|_| is_normalised),
            dense,
            sparse: None,
        })
    }

    /// It must have one of `types` and at least `count` elements.
    pub fn check(&self, types: &[Type], count: usize) -> Result<(), Fault> {
        if !types.contains(&self.kind) {
            return Err(Fault::malformed(format_args!(
                "its type is {:?}, not {:?}",
                self.kind, types[0]
            )));
        }
        check_present(count as u64, self.count as u64, "elements")
    }

    /// The count, for an accessor that decides how much is allocated. One without a buffer view
    /// is all zeros but for its sparse values, and could claim any count at no cost.
    pub fn backed_count(&self) -> Result<usize, Fault> {
        let stored = self.dense.or(self.sparse.as_ref().map(|(_, values)| *values));
        let unstored = self.count.saturating_sub(stored.map_or(0, |elements| elements.count));
        check_limit(unstored as u64, MAX_UNSTORED_ELEMENTS, "elements with no data")?;
        Ok(self.count)
    }

    /// The components of an element below `count`, followed by those of `fill` that it lacks.
    pub fn get<const N: usize>(&self, element: usize, mut fill: [f64; N]) -> [f64; N] {
        let replaced = self.sparse.as_ref().and_then(|(places, values)| {
            let found = places.binary_search_by_key(&element, |place| place.0).ok()?;
            Some((values, places[found].1))
        });
        let source = replaced.or(self.dense.as_ref().map(|dense| (dense, element)));
        for (component, out) in fill.iter_mut().enumerate().take(self.kind.multiplicity()) {
            let value = source.map_or(0.0, |(elements, place)| elements.get(place, component));
            *out = self.unit.map_or(value, |unit| (value / unit).max(-1.0));
        }
        fill
    }

    /// The first component of an element, as an index.
    pub fn index(&self, element: usize) -> i64 {
        match (&self.dense, &self.sparse, self.unit) {
            (Some(dense), None, None) => dense.get(element, 0) as i64,
            _ => self.get(element, [0.0])[0] as i64,
        }
    }

    /// An element as a vector. Missing components are those of (0, 0, 0, 1).
    pub fn vector(&self, element: usize) -> DVec4 {
        self.get(element, DVec4::W.to_array()).into()
    }
}

/// The stored value that means 1 where a type is normalised.
fn unit(component: ComponentType) -> Option<f64> {
    match component {
        ComponentType::I8 => Some(127.0),
        ComponentType::U8 => Some(255.0),
        ComponentType::I16 => Some(32767.0),
        ComponentType::U16 => Some(65535.0),
        ComponentType::U32 | ComponentType::F32 => None,
    }
}
