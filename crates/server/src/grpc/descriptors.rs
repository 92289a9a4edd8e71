//! Turns Envoy's descriptors into the parts of one check.

use smallvec::SmallVec;
use weir_core::{Attributes, MAX_AMOUNT, MAX_ATTRIBUTES, MAX_MESSAGE_BYTES, Part, Phase, ROUTE};

use super::proto::Pair;
use super::proto::ratelimit::{Descriptor, Request};
use crate::refusal::{Reason, Refusal};

pub struct Parts<'a> {
    pub parts: Vec<Part<'a>>,
    /// For each descriptor, a bit for each part that came of it.
    pub of_descriptor: SmallVec<[u128; 4]>,
}

type Entries<'a> = SmallVec<[&'a Pair; 8]>;

pub fn parts(request: &Request) -> Result<Parts<'_>, Refusal> {
    check_bounds(request)?;
    let lent = lent_entries(request)?;
    let is_lent = |entry: &Pair| lent.iter().any(|lent| lent.key == entry.key);

    // Each part keeps every reading of a path.
    let path_bytes: usize =
        lent.iter().filter(|entry| entry.key == "path" || entry.key == ROUTE).map(|entry| entry.value.len()).sum();

    let mut parts = Vec::with_capacity(1);
    let mut add = |descriptor, entries: &mut dyn Iterator<Item = _>| {
        if parts.len() == MAX_ATTRIBUTES {
            return Err(Refusal::too_many("descriptors"));
        }
        if (parts.len() + 1) * path_bytes > MAX_MESSAGE_BYTES {
            return Err(Refusal::of_field(
                Reason::TooLarge,
                "path",
                "is too long to be read for so many descriptors; send fewer",
            ));
        }
        parts.push(part(request, descriptor, entries));
        Ok(1u128 << (parts.len() - 1))
    };
    // Descriptors that were merely sent apart all come to the same part, which is evaluated once.
    let mut common = None;
    let mut of_descriptor = SmallVec::new();
    for descriptor in &request.descriptors {
        let shares = !has_own_cost(descriptor);
        let own: Entries = descriptor.entries.iter().filter(|entry| !(shares && is_lent(entry))).collect();
        let borrowed = if shares { &lent[..] } else { &[] };
        let entries = || borrowed.iter().chain(&own).copied();
        let mut bits = match common {
            Some(bit) if shares && own.is_empty() => bit,
            _ => add(descriptor, &mut entries())?,
        };
        if shares && own.is_empty() {
            common = Some(bits);
        }
        // A set holds the last value of a key that repeats. Each earlier value gets a set of its own.
        for (index, &entry) in own.iter().enumerate() {
            if own[index + 1..].iter().any(|later| later.key == entry.key && later.value != entry.value) {
                bits |= add(descriptor, &mut entries().chain([entry]))?;
            }
        }
        of_descriptor.push(bits);
    }
    Ok(Parts { parts, of_descriptor })
}

fn check_bounds(request: &Request) -> Result<(), Refusal> {
    if request.descriptors.len() > MAX_ATTRIBUTES {
        return Err(Refusal::too_many("descriptors"));
    }
    for Descriptor { entries, .. } in &request.descriptors {
        if entries.len() > MAX_ATTRIBUTES {
            return Err(Refusal::too_many("entries"));
        }
        for Pair { key, value } in entries {
            Refusal::if_too_long(value, || String::from_utf8_lossy(key))?;
        }
    }
    Ok(())
}

fn has_own_cost(descriptor: &Descriptor) -> bool {
    descriptor.hits_addend.is_some() || descriptor.is_negative_hits
}

/// The entries whose key has one value in the request.
fn lent_entries(request: &Request) -> Result<Entries<'_>, Refusal> {
    let mut seen = SmallVec::<[(&Pair, bool); 8]>::new();
    for entry in request.descriptors.iter().filter(|descriptor| !has_own_cost(descriptor)).flat_map(|d| &d.entries) {
        match seen.iter_mut().find(|(first, _)| first.key == entry.key) {
            Some((first, is_alone)) => *is_alone &= first.value == entry.value,
            None => seen.push((entry, true)),
        }
        if seen.len() > MAX_ATTRIBUTES {
            return Err(Refusal::too_many("entries"));
        }
    }
    Ok(seen.into_iter().filter_map(|(entry, is_alone)| is_alone.then_some(entry)).collect())
}

fn part<'a>(request: &Request, descriptor: &Descriptor, entries: &mut dyn Iterator<Item = &'a Pair>) -> Part<'a> {
    // Room for `route`, `client_ip` and `region`.
    let mut attributes = Attributes::with_capacity(entries.size_hint().0 + 3);
    let mut is_report = false;
    for Pair { key, value } in entries {
        is_report |= key == "phase" && value == "done";
        attributes.insert(String::from_utf8_lossy(key), &value[..]);
    }
    let own_cost = descriptor.hits_addend.map(|hits| i64::try_from(hits).unwrap_or(i64::MAX));
    let cost = own_cost.unwrap_or(request.hits_addend.max(1).into());
    if !is_report {
        return Part {
            attributes,
            cost,
            phase: if descriptor.is_negative_hits { Phase::Refund } else { Phase::Check },
        };
    }
    // Envoy discards the answer to a report, so the most that can be charged is better than an error.
    let cost = if descriptor.is_negative_hits { -cost.min(MAX_AMOUNT) } else { cost.min(MAX_AMOUNT) };
    if own_cost.is_some() {
        attributes.insert("hits", cost.to_string().into_bytes());
    }
    Part { attributes, cost, phase: Phase::Report }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a=1 b=2`
    fn descriptor(entries: &'static str) -> Descriptor {
        let pairs = entries.split(' ').filter_map(|entry| entry.split_once('='));
        Descriptor { entries: pairs.map(|(key, value)| Pair::header(key, value)).collect(), ..Descriptor::default() }
    }

    fn costing(hits: u64, entries: &'static str) -> Descriptor {
        Descriptor { hits_addend: Some(hits), ..descriptor(entries) }
    }

    /// Each part in words, and the parts of each descriptor.
    fn read(hits_addend: u32, descriptors: impl Into<Vec<Descriptor>>) -> (Vec<String>, Vec<u128>) {
        let request = Request { descriptors: descriptors.into(), hits_addend, ..Request::default() };
        let Parts { parts, of_descriptor } = parts(&request).unwrap();
        let words = parts.iter().map(|Part { attributes, cost, phase }| {
            let mut pairs: Vec<_> =
                attributes.iter().map(|a| format!("{}={}", a.name(), a.value().escape_ascii())).collect();
            pairs.sort();
            format!("{phase:?} {cost}: {}", pairs.join(" "))
        });
        (words.collect(), of_descriptor.to_vec())
    }

    #[test]
    fn descriptors_sent_apart_are_one_part() {
        let (parts, bits) = read(0, [descriptor("plan=free"), descriptor("api_key=k"), descriptor("plan=free")]);

        assert_eq!(parts, ["Check 1: api_key=k plan=free"]);
        assert_eq!(bits, [1, 1, 1]);
    }

    #[test]
    fn a_key_with_two_values_stays_in_its_descriptors() {
        let (parts, bits) = read(3, [descriptor("kind=a"), descriptor("kind=b"), descriptor("user=u")]);

        assert_eq!(parts, ["Check 3: kind=a user=u", "Check 3: kind=b user=u", "Check 3: user=u"]);
        assert_eq!(bits, [1, 2, 4]);
    }

    #[test]
    fn a_descriptor_with_its_own_cost_neither_lends_nor_borrows() {
        let (parts, _) = read(0, [descriptor("plan=free"), costing(0, "model=big")]);

        assert_eq!(parts, ["Check 1: plan=free", "Check 0: model=big"]);
    }

    #[test]
    fn no_value_of_a_key_that_repeats_in_a_descriptor_is_lost() {
        let (parts, bits) = read(0, [descriptor("generic_key=a generic_key=b user=u")]);

        assert_eq!(parts, ["Check 1: generic_key=b user=u", "Check 1: generic_key=a user=u"]);
        assert_eq!(bits, [3]);
    }

    #[test]
    fn a_long_path_is_not_lent_to_many_descriptors() {
        let with = |key: &str, value: String| Descriptor {
            entries: vec![Pair { key: key.to_owned().into(), value: value.into() }],
            ..Descriptor::default()
        };
        let request = |others: usize| {
            let descriptors =
                (0..others).map(|index| with("k", index.to_string())).chain([with("path", "a".repeat(60_000))]);
            Request { descriptors: descriptors.collect(), ..Request::default() }
        };

        assert!(parts(&request(10)).is_ok());
        assert!(parts(&request(100)).is_err_and(|refusal| refusal.detail.contains("too long")));
    }

    #[test]
    fn phase_done_is_a_report_whose_own_cost_is_hits() {
        let refund = Descriptor { is_negative_hits: true, ..costing(5, "phase=done") };
        let (parts, _) = read(0, [costing(4000, "phase=done user=u"), refund]);

        assert_eq!(parts, ["Report 4000: hits=4000 phase=done user=u", "Report -5: hits=-5 phase=done"]);
    }
}
