//! The header of a PLY file. Only its declarations are read: comments come in any encoding, and some
//! lack their keyword.

use crate::import::error::Fault;
use crate::import::file;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Text,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Signed { bytes: usize },
    Unsigned { bytes: usize },
    F32,
    F64,
}

impl Scalar {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "char" | "int8" => Self::Signed { bytes: 1 },
            "short" | "int16" => Self::Signed { bytes: 2 },
            "int" | "int32" => Self::Signed { bytes: 4 },
            "int64" => Self::Signed { bytes: 8 },
            "uint64" => Self::Unsigned { bytes: 8 },
            "uchar" | "uint8" => Self::Unsigned { bytes: 1 },
            "ushort" | "uint16" => Self::Unsigned { bytes: 2 },
            "uint" | "uint32" => Self::Unsigned { bytes: 4 },
            "float" | "float32" => Self::F32,
            "double" | "float64" => Self::F64,
            _ => return None,
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Signed { bytes } | Self::Unsigned { bytes } => bytes,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// The names of a vertex's position, normal, texture coordinates and colour.
pub(super) const CHANNELS: [&[&str]; 12] = [
    &["x"],
    &["y"],
    &["z"],
    &["nx"],
    &["ny"],
    &["nz"],
    &["u", "s", "texture_u"],
    &["v", "t", "texture_v"],
    &["red", "diffuse_red"],
    &["green", "diffuse_green"],
    &["blue", "diffuse_blue"],
    &["alpha"],
];

/// What a property is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A place among a vertex's values: those of [`CHANNELS`].
    Channel(usize),
    Corners,
    Unused,
}

pub(super) struct Property {
    pub role: Role,
    /// For a list, the type of its length.
    pub length: Option<Scalar>,
    pub value: Scalar,
}

pub(super) struct Element {
    pub name: String,
    pub count: usize,
    pub properties: Vec<Property>,
}

pub(super) struct Header {
    pub encoding: Encoding,
    pub elements: Vec<Element>,
}

impl Header {
    /// The header that opens `bytes`, and all that follows it.
    pub fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Fault> {
        if !bytes
            .trim_ascii_start()
            .get(..3)
            .is_some_and(|magic| magic.eq_ignore_ascii_case(b"ply"))
        {
            return Err(Fault::malformed("the file does not start with \"ply\""));
        }
        let (mut encoding, mut elements) = (None, Vec::new());
        let (mut offset, mut has_crlf) = (0, false);
        for line in bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
            offset += line.len();
            let ends_in_crlf = bytes[offset - 1..].starts_with(b"\r\n");
            let text = file::text(line).to_lowercase();
            let unreadable = || Fault::malformed(format_args!("cannot read \"{}\"", text.trim()));
            match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["format", ref words @ ..] => {
                    has_crlf = ends_in_crlf;
                    encoding = Some(read_format(words).ok_or_else(unreadable)?);
                }
                ["element", ref words @ ..] => {
                    elements.push(Element::new(words).ok_or_else(unreadable)?)
                }
                ["property", ref words @ ..] => {
                    let added = elements.last_mut().and_then(|element| element.add_property(words));
                    added.ok_or_else(unreadable)?;
                }
                ["end_header", ..] => {
                    let encoding =
                        encoding.ok_or_else(|| Fault::malformed("it states no format"))?;
                    // Where lines end in a lone CR, an LF after this one is the first byte of the data.
                    let body = &bytes[offset + usize::from(has_crlf && ends_in_crlf)..];
                    return Ok((Self { encoding, elements }, body));
                }
                _ => {}
            }
        }
        Err(Fault::malformed("truncated: there is no \"end_header\""))
    }

    /// How many items the elements of this name have.
    pub fn count(&self, name: &str) -> usize {
        let named = self.elements.iter().filter(|element| element.name == name);
        named.map(|element| element.count).fold(0, usize::saturating_add)
    }
}

fn read_format(words: &[&str]) -> Option<Encoding> {
    match *words.first()? {
        "ascii" => Some(Encoding::Text),
        "binary_little_endian" => Some(Encoding::LittleEndian),
        "binary_big_endian" => Some(Encoding::BigEndian),
        _ => None,
    }
}

impl Element {
    fn new(words: &[&str]) -> Option<Self> {
        let [name, count] = words else { return None };
        Some(Self { name: (*name).to_owned(), count: count.parse().ok()?, properties: Vec::new() })
    }

    fn add_property(&mut self, words: &[&str]) -> Option<()> {
        let (length, value, name) = match *words {
            ["list", length, value, name, ..] => (Some(Scalar::named(length)?), value, name),
            [value, name, ..] => (None, value, name),
            _ => return None,
        };
        let role = match (self.name.as_str(), length, name) {
            ("vertex", None, name) => CHANNELS
                .iter()
                .position(|names| names.contains(&name))
                .map_or(Role::Unused, Role::Channel),
            ("face" | "tristrips", Some(_), "vertex_indices" | "vertex_index") => Role::Corners,
            _ => Role::Unused,
        };
        self.properties.push(Property { role, length, value: Scalar::named(value)? });
        Some(())
    }

    /// The type of a channel, if the element has it.
    pub fn channel(&self, channel: usize) -> Option<Scalar> {
        self.properties
            .iter()
            .find(|property| property.role == Role::Channel(channel))
            .map(|property| property.value)
    }

    pub fn check(&self) -> Result<(), Fault> {
        let has = |role| self.properties.iter().any(|property| property.role == role);
        match self.name.as_str() {
            "vertex" if !(0..3).map(Role::Channel).all(has) => {
                Err(Fault::malformed("it needs the properties x, y and z"))
            }
            "face" | "tristrips" if !has(Role::Corners) => {
                Err(Fault::malformed("it needs the list property vertex_indices"))
            }
            _ => Ok(()),
        }
    }

    /// The size of its items if every list is empty and every number one digit.
    pub fn least_bytes(&self, encoding: Encoding) -> u64 {
        let size = |property: &Property| match encoding {
            Encoding::Text => 1,
            _ => property.length.unwrap_or(property.value).bytes() as u64,
        };
        (self.count as u64).saturating_mul(self.properties.iter().map(size).sum())
    }
}
