//! Unpacks meshopt buffer views and Draco primitives.

use std::collections::HashMap;

use draco_core::{DataType, DecodeLimits, DecoderBuffer, MeshDecoder, PointAttribute, PointIndex};
use gltf::json::accessor::ComponentType;
use meshoptimizer_rs::codec;
use meshoptimizer_rs::{Limits, Workspace};

use super::document::Meshopt;
use crate::import::error::{Fault, check_index, check_present};

/// Four channels of a block of 256 vertices take at least a byte, and nothing else shrinks more.
const MOST_MESHOPT_SHRINKING: u64 = 1024;

/// The most that one vertex of a Draco mesh may hold, in all its attributes.
const MOST_VERTEX_BYTES: u64 = 256;

impl Meshopt {
    pub fn unpacked_bytes(&self) -> u64 {
        self.count.saturating_mul(self.byte_stride)
    }

    /// The caller has checked the size against the limit.
    pub fn unpack(&self, packed: &[u8]) -> Result<Vec<u8>, Fault> {
        check_present(
            self.unpacked_bytes() / MOST_MESHOPT_SHRINKING,
            packed.len() as u64,
            "bytes",
        )?;
        let filter = match self.filter.as_str() {
            "" | "NONE" => None,
            "OCTAHEDRAL" => {
                Some(codec::decode_filter_oct as fn(&mut [u8], _, _, &mut Workspace) -> _)
            }
            "QUATERNION" => Some(codec::decode_filter_quat as _),
            "EXPONENTIAL" => Some(codec::decode_filter_exp as _),
            "COLOR" => Some(codec::decode_filter_color as _),
            name => return Err(Fault::unsupported(format_args!("the meshopt filter \"{name}\""))),
        };
        let decode = match self.mode.as_str() {
            "ATTRIBUTES" => codec::decode_vertex_buffer,
            "TRIANGLES" => codec::decode_index_buffer,
            "INDICES" => codec::decode_index_sequence,
            name => return Err(Fault::unsupported(format_args!("the meshopt mode \"{name}\""))),
        };
        let (count, stride) = (self.count as usize, self.byte_stride as usize);
        let workspace = &mut Workspace::new(Limits { max_bytes: usize::MAX, max_work: u64::MAX });
        let unpacked = decode(count, stride, packed, workspace).and_then(|mut bytes| {
            filter
                .map_or(Ok(()), |filter| filter(&mut bytes, count, stride, workspace))
                .map(|()| bytes)
        });
        unpacked.map_err(|error| Fault::malformed(format_args!("damaged meshopt data: {error}")))
    }
}

/// A Draco mesh as plain arrays.
pub(super) struct Draco {
    pub indices: Column,
    /// By their ids in the mesh.
    pub attributes: HashMap<u32, Column>,
}

pub(super) struct Column {
    pub bytes: Vec<u8>,
    pub count: usize,
    pub component: ComponentType,
    pub width: usize,
}

impl Draco {
    /// The primitive's accessors claim `triangles`. A mesh with many more is refused before it is unpacked,
    /// as is one of more than `most_bytes`.
    pub fn unpack(packed: &[u8], triangles: u64, most_bytes: u64) -> Result<Self, Fault> {
        // Some writers count before they compress, which may split vertices and add triangles.
        let triangles = 2 * triangles + 1024;
        let limits = DecodeLimits::default()
            .with_max_faces(triangles.min(most_bytes / 12))
            .with_max_points(3 * triangles)
            .with_max_decoded_bytes(most_bytes.min(3 * triangles * MOST_VERTEX_BYTES));
        let mut mesh = draco_core::Mesh::new();
        let decoded = MeshDecoder::new()
            .decode(&mut DecoderBuffer::new(packed).with_limits(limits), &mut mesh);
        decoded.map_err(|error| {
            Fault::malformed(format_args!("damaged or oversized Draco data: {error}"))
        })?;

        let corners = mesh.faces().as_flattened();
        let bytes = corners.iter().flat_map(|corner| corner.0.to_le_bytes()).collect();
        let indices =
            Column { bytes, count: corners.len(), component: ComponentType::U32, width: 1 };
        let mut attributes = HashMap::new();
        let mut room = most_bytes;
        for attribute in (0..mesh.num_attributes()).map(|id| mesh.attribute(id)) {
            attributes.extend(
                column(attribute, mesh.num_points(), &mut room)?
                    .map(|column| (attribute.unique_id(), column)),
            );
        }
        Ok(Self { indices, attributes })
    }

    pub fn size_bytes(&self) -> u64 {
        self.attributes
            .values()
            .chain([&self.indices])
            .map(|column| column.bytes.len() as u64)
            .sum()
    }
}

/// A value for each point, unless glTF has no such type.
fn column(
    attribute: &PointAttribute,
    count: usize,
    room: &mut u64,
) -> Result<Option<Column>, Fault> {
    let component = match attribute.data_type() {
        DataType::Int8 => ComponentType::I8,
        DataType::Uint8 => ComponentType::U8,
        DataType::Int16 => ComponentType::I16,
        DataType::Uint16 => ComponentType::U16,
        DataType::Uint32 => ComponentType::U32,
        DataType::Float32 => ComponentType::F32,
        _ => return Ok(None),
    };
    let width = usize::from(attribute.num_components());
    let (size, stride, values) =
        (width * component.size(), attribute.byte_stride() as usize, attribute.buffer().data());
    let too_large =
        || Fault::malformed("oversized Draco data: its vertices take more than the limit");
    *room = room.checked_sub(count as u64 * size as u64).ok_or_else(too_large)?;
    let held = values.len().checked_sub(size).map_or(0, |rest| rest / stride.max(1) + 1);
    let mut bytes = Vec::with_capacity(count * size);
    for point in 0..count as u32 {
        let value =
            check_index(attribute.mapped_index(PointIndex(point)).0.into(), held, "Draco values")?;
        bytes.extend(&values[value as usize * stride..][..size]);
    }
    Ok(Some(Column { bytes, count, component, width }))
}
