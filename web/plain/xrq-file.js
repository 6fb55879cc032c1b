// Reads an .xrq file, as docs/format.md lays it out. It checks that the file is whole, and takes
// its trees on trust: load a stranger's file with the `xrq` program first.

/**
 * @typedef {object} XrqFile
 * @property {Uint32Array<ArrayBuffer>} scene The storage buffer that the header reads.
 * @property {number} tlas The id of the first TLAS.
 * @property {Float32Array} bounds Its box: the low corner, then the high one.
 * @property {Float32Array | undefined} camera Eye, forward, up, and the vertical field of view in degrees.
 * @property {Float64Array} origin Subtract it from points in the source file's coordinates.
 */

const SIGNATURE = [0x89, 0x58, 0x52, 0x51, 0x0d, 0x0a, 0x1a, 0x0a];
const HEADER_WORDS = 11;
/** "ATCH", "ORGN" and "MODL". */
const [ATTACHMENT, ORIGINS, MODEL] = [0x41544348, 0x4f52474e, 0x4d4f444c];

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) {
    crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return crc;
});

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) {
    crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 0xff];
  }
  return ~crc >>> 0;
}

/**
 * @param {ArrayBuffer} buffer The file.
 * @param {string} header What `xrq shader` printed, which must have the file's version.
 * @returns {XrqFile}
 */
export function readXrq(buffer, header) {
  const bytes = new Uint8Array(buffer);
  const words = new Uint32Array(buffer, 0, Math.floor(bytes.length / 4));
  if (words.length <= HEADER_WORDS || SIGNATURE.some((byte, i) => bytes[i] !== byte)) {
    throw new Error("it is not an .xrq file");
  }
  const version = /const XRQ_FORMAT_VERSION\b[^=]*= (\w+?)u?;/.exec(header)?.[1];
  if (words[2] !== Number(version)) {
    throw new Error(`it has format version ${words[2]}, and the header reads ${Number(version) || "none"}`);
  }
  if (crc32(bytes.subarray(0, -4)) !== words.at(-1)) {
    throw new Error("its checksum is wrong: it was truncated or damaged");
  }

  const end = HEADER_WORDS + 4 * words[HEADER_WORDS - 1];
  let user = words.subarray(end + 1, end + 1 + words[end]);
  while (user[0] === ATTACHMENT || user[0] === ORIGINS) {
    user = user.subarray(2 + user[1]);
  }
  if (user[0] !== MODEL) {
    // At the origin, with no camera.
    user = new Uint32Array(17);
  }
  const camera = user.slice(7, 17);
  return {
    scene: words.subarray(HEADER_WORDS, end),
    tlas: words[3],
    bounds: new Float32Array(buffer, 16, 6),
    camera: camera[9] !== 0 ? new Float32Array(camera.buffer) : undefined,
    origin: new Float64Array(user.slice(1, 7).buffer),
  };
}
