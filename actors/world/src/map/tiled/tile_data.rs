//! The encodings of a layer's tiles. Nothing is inflated beyond the size that the layer declares.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// Programs that generate maps often write a whole number as `16.0`.
pub fn without_zero_fraction(number: &str) -> &str {
    number.strip_suffix(".0").unwrap_or(number)
}

/// The gids of exactly `count` cells.
pub fn decode(text: &str, encoding: &str, compression: &str, count: usize) -> Result<Vec<u32>, String> {
    let gids: Vec<u32> = match (encoding, compression) {
        ("" | "csv", "") => {
            let numbers = text.trim().split_terminator(',').map(str::trim).map(without_zero_fraction).take(count + 1);
            let gid = |number: &str| number.parse::<u32>().map_err(|_| format!("\"{number:.40}\" is no tile's number"));
            numbers.map(gid).collect::<Result<_, String>>()?
        }
        ("base64", _) => {
            let digits: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
            let packed = BASE64_STANDARD.decode(digits).map_err(|error| format!("broken base64: {error}"))?;
            let bytes = inflate(&packed, compression, 4 * (count + 1))?;
            let (gids, []) = bytes.as_chunks() else { return Err("the data ends inside a tile".into()) };
            gids.iter().map(|&gid| u32::from_le_bytes(gid)).collect()
        }
        ("" | "csv", _) => return Err("only base64 data can have a compression".into()),
        _ => return Err(format!("unknown encoding \"{encoding:.40}\"")),
    };
    match gids.len() {
        found if found > count => Err(format!("more tiles than the {count} that its width and height call for")),
        found if found < count => Err(format!("{found} tiles, but its width and height call for {count}")),
        _ => Ok(gids),
    }
}

fn inflate(packed: &[u8], compression: &str, bytes_max: usize) -> Result<Vec<u8>, String> {
    let broken = |error| format!("broken {compression} data: {error}");
    let reader: Box<dyn Read> = match compression {
        "" => Box::new(packed),
        "zlib" => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
        "gzip" => Box::new(flate2::bufread::GzDecoder::new(packed)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(packed).map_err(broken)?),
        _ => return Err(format!("unknown compression \"{compression:.40}\"")),
    };
    let mut bytes = Vec::new();
    reader.take(bytes_max as u64).read_to_end(&mut bytes).map_err(broken)?;
    Ok(bytes)
}
