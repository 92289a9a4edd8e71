//! Routes (`POST /login`) in their normal form, and the patterns that match them.

use std::borrow::Cow;

use percent_encoding::{percent_decode, percent_encode_byte};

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

/// Backends disagree on whether `%2F` or a backslash separates segments, so a route that has one is read both ways.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EncodedSlash {
    Separates,
    Stays,
}

pub(crate) fn has_encoded_slash(route: &[u8]) -> bool {
    segments(before_query(route)).any(|segment| percent_decode(segment).any(is_slash))
}

fn is_slash(byte: u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// Folds every spelling that some backend takes for the same route into one, so that none avoids a limit.
pub(crate) fn normalise(route: &[u8], slash: EncodedSlash) -> Cow<'_, [u8]> {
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
    append_normal_path(&mut normal, path, slash);
    Cow::Owned(normal)
}

pub(crate) fn normalise_path(path: &[u8]) -> Cow<'_, [u8]> {
    if is_normal(path) {
        return Cow::Borrowed(path);
    }
    let mut normal = Vec::with_capacity(path.len() + 1);
    append_normal_path(&mut normal, path, EncodedSlash::Separates);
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

fn append_normal_path(normal: &mut Vec<u8>, path: &[u8], slash: EncodedSlash) {
    let root = normal.len();
    for raw in segments(without_origin(before_query(path))) {
        // Servlet containers drop `;name=value` from each segment before they route.
        let raw = raw.split(|&byte| byte == b';').next().unwrap_or_default();
        let decoded = Cow::from(percent_decode(raw));
        for segment in decoded.split(|&byte| is_slash(byte) && slash == EncodedSlash::Separates) {
            match segment {
                b"" | b"." => {}
                b".." => normal.truncate(root + normal[root..].iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
                _ => {
                    normal.push(b'/');
                    segment.iter().for_each(|&byte| spell(normal, byte));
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
