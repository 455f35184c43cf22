//! CompleteMultipartUpload. The object's ETag and checksums follow from its parts', so no bytes are read.

use crc_fast::{CrcAlgorithm, checksum_combine};
use http::HeaderMap;
use md5::{Digest, Md5};
use o3_proto::limits::MAX_PARTS;
use o3_proto::*;
use o3_store::View;

use super::call::{Call, MAX_XML_BYTES, upload_ref};
use super::conditions;
use super::encryption::Protection;
use super::multipart::{decrypt_parts, planned_checksum};
use super::new_object::Created;
use crate::context::{present, retry_races};
use crate::http::{
    ALGORITHMS, Algorithm, Body, Code, Element, Headers, Reply, Result, SDK_ALGORITHM, Xml, checksum, malformed,
    wants_composite,
};

/// For every part but the last.
const MIN_PART_BYTES: u64 = 5 << 20;

/// A part as the request names it.
struct Listed<'a> {
    number: u32,
    /// None if its ETag is not one that a part could have.
    md5: Option<[u8; 16]>,
    checksums: Vec<(&'static Algorithm, &'a str)>,
}

pub async fn upload(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    // Here a checksum header is about the object, not about the request's body.
    let mut about_body = call.headers.clone();
    if let Some((algorithm, _)) = Algorithm::declared_in(call.headers)? {
        about_body.remove(algorithm.header);
        about_body.remove(SDK_ALGORITHM);
    }
    let document = body.collect(&about_body, MAX_XML_BYTES).await?;
    let upload = upload_ref(call)?;
    let request = Element::parse(&document, "CompleteMultipartUpload")?;
    let listed = listed_parts(&request)?;
    retry_races(call.store(), None, |view| try_complete(call, view, &upload, &listed)).await
}

fn listed_parts(request: &Element) -> Result<Vec<Listed<'_>>> {
    let listed = request.only(&["Part"])?.all("Part").map(|part| {
        let mut checksums = Vec::new();
        for algorithm in ALGORITHMS {
            let given = part.optional(algorithm.element)?.filter(|text| !text.is_empty());
            checksums.extend(given.map(|text| (algorithm, text)));
        }
        let number =
            part.required("PartNumber")?.trim().parse().map_err(|_| malformed("a PartNumber is not a number"))?;
        let md5 = hex::FromHex::from_hex(part.required("ETag")?.trim().trim_matches('"')).ok();
        Ok(Listed { number, md5, checksums })
    });
    let listed = listed.collect::<Result<Vec<_>>>()?;
    if listed.is_empty() {
        return Err(malformed("it must name at least one Part"));
    }
    if !listed.is_sorted_by(|a, b| a.number < b.number) {
        return Err(Code::InvalidPartOrder.because("The parts must be listed in ascending order of their numbers."));
    }
    Ok(listed)
}

async fn try_complete(call: &Call<'_>, view: View, upload: &UploadRef, listed: &[Listed<'_>]) -> Result<Reply> {
    let stored = match view.ask(ListParts { upload: Some(upload.clone()), after: 0, limit: MAX_PARTS }).await {
        Err(error) if error.is(ErrorKind::NoSuchUpload) => {
            return earlier_result(call, view, upload.id, listed).await?.ok_or(error.into());
        }
        stored => stored?,
    };
    let started = present(&stored.upload)?;
    let Assembly { parts, shown, stored } =
        assemble(call, view, started.properties(), started.checksum.clone(), stored.parts, listed).await?;
    let conditions = conditions::for_write(call.headers)?;
    let command = CompleteUpload { upload: Some(upload.clone()), parts, summary: Some(stored), conditions };
    match call.store().change(command).await {
        Ok(stamp) => result(call, &shown, &started.properties, stamp),
        // A retry of this same request may have overtaken it.
        Err(error) if error.is(ErrorKind::NoSuchUpload) => Err(ErrorKind::Raced.because(error).into()),
        Err(error) => Err(error.into()),
    }
}

/// The object that a request makes of an upload's parts.
struct Assembly {
    parts: Vec<PartRef>,
    shown: Summary,
    stored: Summary,
}

/// Checks all that the request says against the stored parts.
async fn assemble(
    call: &Call<'_>,
    view: View,
    properties: &Properties,
    plan: Option<Checksum>,
    mut uploaded: Vec<Part>,
    listed: &[Listed<'_>],
) -> Result<Assembly> {
    let cipher = Protection::for_addition(call, properties.encryption.as_ref())?.cipher_if_given(&view)?;
    drop(view);
    cipher.iter().try_for_each(|cipher| decrypt_parts(&mut uploaded, cipher))?;
    let chosen = choose_parts(&uploaded, listed)?;
    let parts = chosen.iter().map(|part| PartRef { number: part.number, content: part.content }).collect();
    let plan = if plan.is_some() { plan } else { late_plan(call.headers)? };
    let lacks_key = chosen.iter().any(|part| part.summary().hides_digests());
    if lacks_key && plan.is_some() {
        return Err(Code::InvalidRequest.because("An upload that has a checksum is completed with its customer's key."));
    }
    // Combining 10,000 CRCs takes too long for a thread that serves requests.
    let summary = tokio::task::spawn_blocking(move || summarize(&chosen, plan)).await;
    let summary = summary.map_err(|error| Code::InternalError.because(error.to_string()))??;
    check_declared(call.headers, &summary)?;
    let stored = match cipher {
        Some(cipher) => cipher.encrypt_digests(summary.clone()),
        None if lacks_key => summary.clone().with_digests_in_parts(),
        None => summary.clone(),
    };
    Ok(Assembly { parts, shown: summary, stored })
}

/// A client that lost the reply sends the same request again, which is checked as before and gets the same answer.
async fn earlier_result(call: &Call<'_>, view: View, upload: u64, listed: &[Listed<'_>]) -> Result<Option<Reply>> {
    let object = call.peek(&view, call.key).await?;
    let md5 = listed.iter().fold(Md5::new(), |md5, part| md5.chain_update(part.md5.unwrap_or_default())).finalize();
    let may_be_same = |summary: &Summary| summary.hides_etag() || summary.md5 == md5[..];
    let same = object.filter(|object| object.upload == upload && may_be_same(object.summary()));
    let Some(object) = same else { return Ok(None) };
    let (parts, plan) = (view.ask(GetPartList { content: object.content }).await?.parts, &object.summary().checksum);
    let mut summary = assemble(call, view, object.properties(), plan.clone(), parts, listed).await?.shown;
    summary.checksum.take_if(|_| plan.is_none());
    let stamp = Stamp { modified_ms: object.modified_ms, version: Some(object.version()) };
    result(call, &summary, &object.properties, stamp).map(Some)
}

fn choose_parts(stored: &[Part], listed: &[Listed]) -> Result<Vec<Part>> {
    let choose = |listed: &Listed| {
        let found = stored.binary_search_by_key(&listed.number, |part| part.number).ok().map(|index| &stored[index]);
        found.filter(|part| listed.describes(part.summary())).cloned().ok_or_else(|| {
            let message = format!("Part {} was not uploaded, or has another ETag or checksum.", listed.number);
            Code::InvalidPart.because(message).with("PartNumber", listed.number)
        })
    };
    let parts = listed.iter().map(choose).collect::<Result<Vec<_>>>()?;
    match parts.iter().rev().skip(1).find(|part| part.summary().size < MIN_PART_BYTES) {
        None => Ok(parts),
        Some(small) => Err(Code::EntityTooSmall
            .because("Each part but the last must have at least 5 MiB.")
            .with("ProposedSize", small.summary().size)
            .with("MinSizeAllowed", MIN_PART_BYTES)
            .with("PartNumber", small.number)),
    }
}

impl Listed<'_> {
    /// Without its customer's key, a part is known by its ETag, which no other part has ever had.
    fn describes(&self, part: &Summary) -> bool {
        self.md5.is_some_and(|md5| part.md5 == md5[..])
            && self.checksums.iter().all(|(algorithm, text)| {
                checksum_of(part, algorithm).is_some_and(|it| part.hides_digests() || checksum::has_value(it, text))
            })
    }
}

fn checksum_of<'p>(part: &'p Summary, algorithm: &Algorithm) -> Option<&'p Checksum> {
    part.checksum.as_ref().filter(|checksum| checksum.algorithm() == algorithm.id)
}

/// For an upload that was started with no algorithm, and is completed with a checksum all the same.
fn late_plan(headers: &HeaderMap) -> Result<Option<Checksum>> {
    let Some((algorithm, text)) = Algorithm::declared_in(headers)? else { return Ok(None) };
    let is_full_object = algorithm.crc().is_some() && !text.contains('-') && wants_composite(headers)?.is_none();
    Ok(planned_checksum(Some(algorithm), headers)?
        .map(|plan| Checksum { composite: plan.composite && !is_full_object, ..plan }))
}

fn summarize(parts: &[Part], plan: Option<Checksum>) -> Result<Summary> {
    let summaries = || parts.iter().map(Part::summary);
    let md5 = summaries().fold(Md5::new(), |md5, part| md5.chain_update(&part.md5)).finalize();
    Ok(Summary {
        size: summaries().map(|part| part.size).sum(),
        md5: md5.to_vec().into(),
        part_count: parts.len() as u32,
        crc32c: combine(CrcAlgorithm::Crc32Iscsi, summaries().map(|part| (part.crc32c.into(), part.size))) as u32,
        checksum: plan.map(|plan| whole_checksum(parts, &plan)).transpose()?,
        encrypted: None,
    })
}

fn whole_checksum(parts: &[Part], plan: &Checksum) -> Result<Checksum> {
    let algorithm = Algorithm::of(plan);
    let values = parts.iter().map(|part| match checksum_of(part.summary(), algorithm) {
        Some(checksum) => Ok((&checksum.value, part.summary().size)),
        None => Err(Code::InvalidRequest.because(format!("Part {} has no {} checksum.", part.number, algorithm.name))),
    });
    let values = values.collect::<Result<Vec<_>>>()?;
    match algorithm.crc() {
        Some(crc) if !plan.composite => {
            let number = |value: &[u8]| value.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
            Ok(algorithm.with_number(combine(crc, values.iter().map(|&(value, size)| (number(value), size)))))
        }
        _ => {
            let mut hasher = algorithm.hasher();
            values.iter().for_each(|(value, _)| hasher.update(value));
            Ok(Checksum { composite: true, ..hasher.finish() })
        }
    }
}

/// The CRC of pieces laid end to end, from the CRC and size of each.
fn combine(algorithm: CrcAlgorithm, pieces: impl Iterator<Item = (u64, u64)>) -> u64 {
    let of_nothing = crc_fast::checksum(algorithm, &[]);
    pieces
        .filter(|&(_, size)| size > 0)
        .fold(of_nothing, |whole, (crc, size)| checksum_combine(algorithm, whole, crc, size))
}

/// Checks what the request's headers say of the whole object.
fn check_declared(headers: &HeaderMap, summary: &Summary) -> Result<()> {
    if headers.number("x-amz-mp-object-size")?.is_some_and(|size: u64| size != summary.size) {
        let message = format!("x-amz-mp-object-size is not the parts' {} bytes.", summary.size);
        return Err(Code::InvalidRequest.because(message));
    }
    let Some(whole) = &summary.checksum else { return Ok(()) };
    if wants_composite(headers)?.is_some_and(|composite| composite != whole.composite) {
        return Err(Code::BadDigest.because(format!("The upload's checksum type is {}.", checksum::type_name(whole))));
    }
    let Some((algorithm, text)) = Algorithm::declared_in(headers)? else { return Ok(()) };
    if algorithm != Algorithm::of(whole) {
        return Err(Code::InvalidRequest.because(format!("The upload's checksum is {}.", Algorithm::of(whole).name)));
    }
    let value = text.strip_suffix(&format!("-{}", summary.part_count)).unwrap_or(text);
    if checksum::has_value(whole, value) { Ok(()) } else { Err(checksum::mismatch(whole)) }
}

fn result(call: &Call, summary: &Summary, properties: &Option<Box<Properties>>, stamp: Stamp) -> Result<Reply> {
    let mut xml = Xml::new("CompleteMultipartUploadResult");
    xml.text("Location", &call.location()?);
    xml.text("Bucket", call.bucket_name).text("Key", call.key).etag(summary);
    xml.checksum(summary).checksum_type(summary.checksum.as_ref());
    Ok(Created::new(summary, properties).describe(call, stamp, xml.reply()))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn summary_of(bytes: &[u8], algorithm: &'static Algorithm) -> Summary {
        let mut hasher = algorithm.hasher();
        hasher.update(bytes);
        let (size, crc32c) = (bytes.len() as u64, crc_fast::crc32_iscsi(bytes));
        Summary { size, crc32c, checksum: Some(hasher.finish()), ..Summary::default() }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn combined_crcs_are_those_of_the_whole(pieces in vec(vec(any::<u8>(), 0..40), 1..4), crc in 0..3usize) {
            let algorithm = &ALGORITHMS[crc];
            let part = |bytes: &Vec<u8>| Part { summary: Some(summary_of(bytes, algorithm)), ..Part::default() };
            let parts: Vec<_> = pieces.iter().map(part).collect();
            let combined = summarize(&parts, Some(algorithm.with_number(0u8))).unwrap();
            let whole = summary_of(&pieces.concat(), algorithm);
            prop_assert_eq!((combined.size, combined.crc32c, combined.checksum), (whole.size, whole.crc32c, whole.checksum));
        }
    }
}
