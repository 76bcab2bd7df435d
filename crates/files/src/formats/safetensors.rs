//! `.safetensors`: the length of a JSON header, the header, and the tensors' elements end to end.
//!
//! The header is parsed here because the `safetensors` crate keeps only the last of two tensors of
//! one name, and refuses a whole file for one dtype that it does not know.

use std::cmp::Reverse;
use std::fmt;
use std::fs::File;
use std::io::{BufWriter, Write};

use samebits::DType;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Entry, Format, Named, byte_count, write_elements};
use crate::Array;
use crate::array::Encoding;
use crate::bytes::Bytes;
use crate::error::{Cause, bail, ensure, quoted};

pub(super) const FORMAT: Format = Format {
    extension: "safetensors",
    recognises: |file| file.get(PREFIX) == Some(&b'{'),
    list,
    holds: |dtype| type_name(dtype).is_some(),
    check_names: |names| {
        ensure!(!names.contains(&METADATA), "a tensor is named {METADATA}, which is reserved");
        Ok(())
    },
    write,
};

/// The bytes that hold the header's length.
const PREFIX: usize = size_of::<u64>();
/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;
/// The key of the header that is not a tensor.
const METADATA: &str = "__metadata__";

/// What the header says of one tensor.
#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with dtype, shape and data_offsets")]
struct Info {
    dtype: String,
    shape: Vec<usize>,
    /// The start and the end, counted from the end of the header.
    data_offsets: [u64; 2],
}

fn type_name(dtype: DType) -> Option<String> {
    match dtype {
        DType::F8E4M3 => Some("F8_E4M3".to_owned()),
        DType::F8E5M2 => Some("F8_E5M2".to_owned()),
        DType::C128 => None,
        _ => Some(dtype.name().to_ascii_uppercase()),
    }
}

fn list(file: &Bytes, _: &str) -> Result<Vec<Entry>, Cause> {
    let length = u64::from_le_bytes(*file.first_chunk().expect("the content is recognised"));
    let header = file.part("the safetensors header", PREFIX as u64, length)?;
    ensure!(length <= MAX_HEADER, "the header has {length} bytes; expected at most {MAX_HEADER}");
    let mut json = serde_json::Deserializer::from_slice(&header);
    let tensors = match json.deserialize_map(Tensors).and_then(|all| json.end().map(|()| all)) {
        Ok(tensors) => tensors,
        Err(error) => bail!("the safetensors header is not valid: {error}"),
    };
    let data = file.after(PREFIX + header.len());
    expect_end_to_end(&tensors, data.len() as u64)?;
    let entry = |(name, info): (String, Info)| {
        let data = data.clone();
        Entry { name, read: Box::new(move || read(&info, &data)) }
    };
    Ok(tensors.into_iter().map(entry).collect())
}

/// Checks that the tensors cover `bytes` with no gap or overlap, as the format demands.
fn expect_end_to_end(tensors: &[(String, Info)], bytes: u64) -> Result<(), Cause> {
    let mut spans: Vec<_> = tensors.iter().map(|(name, info)| (info.data_offsets, name)).collect();
    spans.sort_unstable();
    let mut covered = 0;
    for ([start, end], name) in spans {
        ensure!(
            start == covered && start <= end,
            "tensor {} has data_offsets [{start}, {end}]; expected them to rise from {covered}, \
             where the tensors before it end",
            quoted(name)
        );
        covered = end;
    }
    let fault = if covered > bytes { "cut short" } else { "too long" };
    ensure!(
        covered == bytes,
        "the file is {fault}: expected {covered} bytes of tensors, but there are {bytes}"
    );
    Ok(())
}

fn read(info: &Info, data: &Bytes) -> Result<Array, Cause> {
    let named = |&dtype: &DType| type_name(dtype).is_some_and(|name| name == info.dtype);
    let Some(dtype) = DType::ALL.into_iter().find(named) else {
        let known: Vec<_> = DType::ALL.into_iter().filter_map(type_name).collect();
        bail!("the dtype is {}; expected one of: {}", quoted(&info.dtype), known.join(", "));
    };
    let [start, end] = info.data_offsets;
    Array::decode(Encoding::plain(dtype, &info.shape)?, data.part("the data", start, end - start)?)
}

/// Collects the header's tensors in order, repeated names included.
struct Tensors;

impl<'de> Visitor<'de> for Tensors {
    type Value = Vec<(String, Info)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut tensors = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA {
                map.next_value::<IgnoredAny>()?;
            } else {
                tensors.push((name, map.next_value()?));
            }
        }
        Ok(tensors)
    }
}

fn write(out: &mut BufWriter<&File>, tensors: &[Named]) -> Result<(), Cause> {
    // With the widest elements first, every tensor is aligned. The header keeps the given order.
    let mut order: Vec<_> = (0..tensors.len()).collect();
    order.sort_by_key(|&index| Reverse(tensors[index].1.dtype().size()));
    let (mut offsets, mut end) = (vec![[0; 2]; tensors.len()], 0u64);
    for &index in &order {
        let (view, start) = (&tensors[index].1, end);
        end = start.saturating_add(byte_count(view));
        offsets[index] = [start, end];
    }
    let infos = tensors.iter().zip(offsets).map(|((name, view), data_offsets)| {
        let dtype = type_name(view.dtype()).expect("the destination checks the dtype");
        (name, Info { dtype, shape: view.shape().to_vec(), data_offsets })
    });
    let mut header = Vec::new();
    let mut json = serde_json::Serializer::new(&mut header);
    json.collect_map(infos).expect("strings and integers serialise into memory");
    header.resize(header.len().next_multiple_of(PREFIX), b' ');

    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    order.into_iter().try_for_each(|index| write_elements(out, &tensors[index].1))
}
