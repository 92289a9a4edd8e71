//! Routes (`POST /login`) in their normal form, and the patterns that match them.

use std::borrow::Cow;

use percent_encoding::{percent_decode, percent_encode_byte};
use smallvec::SmallVec;

const MAX_SEGMENTS: usize = 64;

/// Splits `METHOD /path`. The method is empty when there is only a path.
pub(crate) fn split(route: &[u8]) -> (&[u8], &[u8]) {
    match route.iter().position(|&byte| byte == b' ' || byte == b'/') {
        Some(space) if route[space] == b' ' => (&route[..space], route[space..].trim_ascii_start()),
        _ => (&[], route),
    }
}

/// Most frameworks answer HEAD by running the handler of GET, so a pattern for GET covers it.
pub(crate) fn handler_of(method: &[u8]) -> &[u8] {
    if method == b"HEAD" { b"GET" } else { method }
}

pub(crate) fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty())
}

/// How one kind of backend reads a path. They disagree, so a path is read in each way that makes a difference.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    encoded_slash_separates: bool,
    backslash_separates: bool,
    /// As in a servlet container: `..;a=b` is `..`.
    drops_parameters_first: bool,
    /// Otherwise `..` takes back the empty segment in `a//..`, and not `a`.
    merges_slashes_first: bool,
}

impl Dialect {
    /// The one whose reading is shown and counted.
    pub const MAIN: Self = Self::numbered(0);

    const fn numbered(bits: u8) -> Self {
        Self {
            encoded_slash_separates: bits & 1 == 0,
            backslash_separates: bits & 2 == 0,
            drops_parameters_first: bits & 4 == 0,
            merges_slashes_first: bits & 8 == 0,
        }
    }
}

/// The readings of a route besides the main one.
#[derive(Clone)]
pub(crate) struct OtherReadings {
    pub routes: Box<[Box<[u8]>]>,
    /// A part of it vanishes in some readings only, so spellings with ever new main readings may reach one handler.
    pub is_evasive: bool,
}

impl OtherReadings {
    pub fn of(route: &[u8], main: &[u8]) -> Option<Self> {
        let decoded = Cow::from(percent_decode(before_query(route)));
        let climbs = decoded.split(|&byte| is_slash(byte) || byte == b';').any(|segment| segment == b"..");
        let is_evasive = climbs || before_query(route).contains(&b';') && decoded.contains(&b'\\');
        let has_odd_slash = || segments(before_query(route)).any(|segment| percent_decode(segment).any(is_slash));
        let dialects = if is_evasive {
            16
        } else if has_odd_slash() {
            4
        } else {
            return None;
        };
        let mut routes: Vec<Box<[u8]>> =
            (1..dialects).map(|bits| normalise(route, Dialect::numbered(bits)).into()).collect();
        routes.retain(|other| **other != *main);
        routes.sort_unstable();
        routes.dedup();
        (!routes.is_empty()).then(|| Self { routes: routes.into(), is_evasive })
    }
}

fn is_slash(byte: u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// Folds every spelling that some backend takes for the same route into one, so that none avoids a limit.
pub(crate) fn normalise(route: &[u8], dialect: Dialect) -> Cow<'_, [u8]> {
    let (method, path) = split(route.trim_ascii());
    let spacing = usize::from(!method.is_empty());
    if method.len() + spacing + path.len() == route.len()
        && method.iter().all(u8::is_ascii_uppercase)
        && is_normal(path)
    {
        return Cow::Borrowed(route);
    }
    let mut normal = Vec::with_capacity(route.len() + 1);
    normal.extend(method.iter().map(u8::to_ascii_uppercase));
    normal.extend(&b" "[..spacing]);
    append_normal_path(&mut normal, path, dialect);
    Cow::Owned(normal)
}

pub(crate) fn normalise_path(path: &[u8]) -> Cow<'_, [u8]> {
    if is_normal(path) {
        return Cow::Borrowed(path);
    }
    let mut normal = Vec::with_capacity(path.len() + 1);
    append_normal_path(&mut normal, path, Dialect::MAIN);
    Cow::Owned(normal)
}

/// Spells the start of a path as the normal form does. Dots stay, since `/.` may be the start of `/.git`.
pub(crate) fn normalise_prefix(prefix: &[u8]) -> Vec<u8> {
    let mut normal = Vec::new();
    percent_decode(prefix).for_each(|byte| if is_slash(byte) { normal.push(b'/') } else { spell(&mut normal, byte) });
    normal
}

/// What would mean something else if the normal form were read again, as when it is pasted from a log.
fn stays_encoded(byte: u8) -> bool {
    matches!(byte, b'%' | b'?' | b'#' | b';' | ..=b' ')
}

fn spell(normal: &mut Vec<u8>, byte: u8) {
    if stays_encoded(byte) || is_slash(byte) {
        normal.extend(percent_encode_byte(byte).bytes().map(|digit| digit.to_ascii_lowercase()));
    } else {
        normal.push(byte.to_ascii_lowercase());
    }
}

fn is_normal(path: &[u8]) -> bool {
    path.starts_with(b"/")
        && (path.len() == 1 || !path.ends_with(b"/"))
        && path
            .windows(2)
            .all(|pair| !matches!(pair, b"//" | b"/." | [_, b'\\' | b'A'..=b'Z']) && !stays_encoded(pair[1]))
}

fn before_query(path: &[u8]) -> &[u8] {
    path.split(|byte| b"?#".contains(byte)).next().unwrap_or_default()
}

fn without_origin(path: &[u8]) -> &[u8] {
    match path.iter().position(|&byte| byte == b'/') {
        Some(at) if path[..at].ends_with(b":") && path[at..].starts_with(b"//") => {
            let rest = &path[at + 2..];
            &rest[rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len())..]
        }
        _ => path,
    }
}

fn before_parameters(segment: &[u8]) -> &[u8] {
    segment.split(|&byte| byte == b';').next().unwrap_or_default()
}

fn append_normal_path(normal: &mut Vec<u8>, path: &[u8], dialect: Dialect) {
    let separates = |byte| byte == b'/' || byte == b'\\' && dialect.backslash_separates;
    // Where each segment that `..` could take back begins.
    let (root, mut starts) = (normal.len(), SmallVec::<[usize; 8]>::new());
    for raw in without_origin(before_query(path)).split(|&byte| separates(byte)) {
        let decoded =
            Cow::from(percent_decode(if dialect.drops_parameters_first { before_parameters(raw) } else { raw }));
        for segment in decoded.split(|&byte| dialect.encoded_slash_separates && separates(byte)) {
            match segment {
                b"." => {}
                b"" if dialect.merges_slashes_first => {}
                b".." => normal.truncate(starts.pop().unwrap_or(root)),
                _ => {
                    starts.push(normal.len());
                    let name = if dialect.drops_parameters_first { segment } else { before_parameters(segment) };
                    if !matches!(name, b"" | b"." | b"..") {
                        normal.push(b'/');
                        name.iter().for_each(|&byte| spell(normal, byte));
                    }
                }
            }
        }
    }
    if normal.len() == root {
        normal.push(b'/');
    }
}

/// `POST /login`, `GET /users/{id}` or `/admin/*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutePattern {
    /// Empty for any method.
    pub(crate) method: Vec<u8>,
    /// `None` stands for `{name}`: any one segment.
    pub(crate) segments: Vec<Option<Vec<u8>>>,
    /// Ends in `/*`: any further segments, or none.
    open_ended: bool,
    /// The same for all spellings of the pattern, so that renaming `{id}` resets no counter.
    pub(crate) canonical: Vec<u8>,
}

impl RoutePattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("{text:.128?} is not a route pattern; {why}"));
        let (method, path) = split(text.trim().as_bytes());
        if !path.starts_with(b"/") || !(method == b"*" || method.iter().all(|&b| b.is_ascii_alphabetic() || b == b'-'))
        {
            return refuse("write one method or none, then a path, like \"POST /login\" or \"/admin/*\"");
        }
        if path.iter().any(|byte| b"?#; ".contains(byte)) {
            return refuse("remove the space, query or parameters: only the path is compared");
        }
        let method = if method == b"*" { Vec::new() } else { method.to_ascii_uppercase() };
        let path = normalise_path(path);
        let mut parts: Vec<&[u8]> = segments(&path).collect();
        let open_ended = parts.pop_if(|last| *last == b"*").is_some();
        if parts.len() > MAX_SEGMENTS {
            return refuse(&format!("keep it to {MAX_SEGMENTS} segments"));
        }
        let mut pattern = Self { canonical: [&method, &b" "[..]].concat(), method, segments: Vec::new(), open_ended };
        for part in parts {
            let literal = match part {
                [b'{', name @ .., b'}'] if !name.iter().any(|byte| b"{}*".contains(byte)) => None,
                [b':', ..] => return refuse("write a variable segment as {name}, not :name"),
                _ if part.iter().any(|byte| b"{}*".contains(byte)) => {
                    return refuse(
                        "{name} stands for one whole segment, and * only for the end, like \"/users/{id}/*\"",
                    );
                }
                _ => Some(part.to_vec()),
            };
            pattern.canonical.push(b'/');
            pattern.canonical.extend(literal.as_deref().unwrap_or(b"{}"));
            pattern.segments.push(literal);
        }
        if open_ended {
            pattern.canonical.extend(b"/*");
        }
        Ok(pattern)
    }

    /// `route` is in normal form.
    pub(crate) fn matches(&self, route: &[u8]) -> bool {
        let (method, path) = split(route);
        let mut actual = segments(path);
        (self.method.is_empty() || self.method == method || self.method == handler_of(method))
            && self.segments.iter().all(|wanted| {
                actual.next().is_some_and(|segment| wanted.as_ref().is_none_or(|literal| literal == segment))
            })
            && (self.open_ended || actual.next().is_none())
    }

    /// Sorts the most specific first: from the left, a literal before `{name}` before `*`; then a named method.
    pub(crate) fn generality(&self) -> (Vec<u8>, bool, bool) {
        let segments = self.segments.iter().map(|segment| u8::from(segment.is_none()));
        (segments.chain([if self.open_ended { 2 } else { 0 }]).collect(), self.method.is_empty(), self.method == b"GET")
    }
}
