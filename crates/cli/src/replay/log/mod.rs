//! From a line of an access log to a time and the attributes that the rules use.

mod json;
mod text;
mod time;

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use jiff::Timestamp;
use weir_core::{CLIENT_IP, ROUTE, forwarded_client, parse_address};

/// What every format may have, each with the names that servers give it. The first name that a line has wins.
const COMMON: [&[&str]; 13] = [
    &["time", "timestamp", "@timestamp", "ts", "time_iso8601", "time_local"],
    &["request"],
    &["method", "request_method", "request.method", "RequestMethod"],
    &["path", "request_uri", "uri", "url", "request.uri", "RequestPath", "x-envoy-origin-path"],
    &[
        CLIENT_IP,
        "remote_address",
        "remote_addr",
        "downstream_remote_address",
        "request.client_ip",
        "request.remote_ip",
        "ClientHost",
        "ip",
    ],
    &[
        "x_forwarded_for",
        "http_x_forwarded_for",
        "x-forwarded-for",
        "request.headers.X-Forwarded-For",
        "request_X-Forwarded-For",
    ],
    &["logger"],
    &["msg", "message", "log"],
    &["host", "authority", "http_host", "request.host", "RequestHost"],
    &["user", "remote_user", "user_id", "ClientUsername"],
    &["user_agent", "http_user_agent", "request.headers.User-Agent"],
    &["status", "response_code", "DownstreamStatus"],
    &["bytes", "body_bytes_sent", "bytes_sent", "size", "DownstreamContentSize"],
];
const TIME: usize = 0;
const REQUEST: usize = 1;
const METHOD: usize = 2;
const PATH: usize = 3;
const ADDRESS: usize = 4;
const FORWARDED_FOR: usize = 5;
const LOGGER: usize = 6;
const MESSAGE: usize = 7;
/// These win over the other names of the time, beside which they are finer, or tell when the request began.
const FINE_TIMES: [&str; 3] = ["StartUTC", "start_time", "msec"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unreadable {
    UnknownFormat,
    LoneReturn,
    NoClient,
    NoTime,
    NoRequest,
    TooLong,
}

impl Unreadable {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::UnknownFormat => "not in the combined format, Envoy's default or JSON with one object on each line",
            Self::LoneReturn => "a carriage return within the line; end each line with LF or CRLF",
            Self::NoClient => "no single client's address at the start; cut off what stands before it",
            Self::NoTime => "no time with a zone; for JSON, name its field with --attribute time=FIELD",
            Self::NoRequest => {
                "no HTTP request, such as a connection that sent nothing or a line that is not of the access log"
            }
            Self::TooLong => "longer than 256 KiB",
        }
    }
}

/// Which fields of a line are kept, each in a numbered slot, and which attributes come of them.
pub struct Schema {
    /// For a field's name: the slots that it fills, each with its rank among the names of that slot.
    fields: HashMap<String, Vec<(usize, usize)>>,
    /// The JSON objects that hold such fields.
    parents: HashSet<String>,
    slots: usize,
    attributes: Vec<(String, usize)>,
    trusted_proxies: Vec<IpNet>,
    path_is_mapped: bool,
}

impl Schema {
    /// `mapped` has pairs of an attribute and the field that it comes from.
    pub fn new(wanted: &BTreeSet<String>, mapped: &[(String, String)], trusted_proxies: Vec<IpNet>) -> Self {
        let fields_of =
            |name: &str| -> Vec<_> { mapped.iter().filter(|(to, _)| to == name).map(|(_, from)| &**from).collect() };
        let with_aliases = |mut names: Vec<_>| {
            names.extend(
                COMMON.iter().filter(|common| names.contains(&common[0])).flat_map(|c| &c[1..]).collect::<Vec<_>>(),
            );
            names
        };
        let names_for =
            |name| with_aliases(Some(fields_of(name)).filter(|m: &Vec<_>| !m.is_empty()).unwrap_or(vec![name]));
        let mut slots: Vec<Vec<&str>> = COMMON[..=MESSAGE].iter().map(|common| names_for(common[0])).collect();
        if fields_of("time").is_empty() {
            slots[TIME].splice(..0, FINE_TIMES);
        }
        let derived = wanted.contains(ROUTE).then_some(["method", "path"]).into_iter().flatten();
        let mut attributes = Vec::new();
        for name in wanted.iter().map(String::as_str).chain(derived).collect::<BTreeSet<_>>() {
            let slot = match name {
                "method" => METHOD,
                "path" => PATH,
                CLIENT_IP | "remote_address" => ADDRESS,
                _ => {
                    slots.push(names_for(name));
                    slots.len() - 1
                }
            };
            attributes.push((name.to_owned(), slot));
        }
        let (mut fields, mut parents) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for (slot, names) in slots.iter().enumerate() {
            for (rank, name) in names.iter().enumerate() {
                fields.entry((*name).to_owned()).or_default().push((slot, rank));
                parents.extend(name.match_indices('.').map(|(dot, _)| name[..dot].to_owned()));
            }
        }
        Self {
            fields,
            parents,
            slots: slots.len(),
            attributes,
            trusted_proxies,
            path_is_mapped: !fields_of("path").is_empty(),
        }
    }

    pub fn attributes<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let mut rest = &*request.values;
        self.attributes.iter().filter_map(move |(name, _)| {
            let length = u32::from_le_bytes(*rest.first_chunk()?) as usize;
            let value;
            (value, rest) = rest[4..].split_at(length);
            (length > 0).then_some((name.as_str(), value))
        })
    }
}

pub struct Request {
    pub time: Timestamp,
    /// For each attribute of the schema, a length and that many bytes. One allocation is all that a line costs.
    values: Box<[u8]>,
}

impl Request {
    pub fn size(&self) -> usize {
        self.values.len()
    }
}

/// The fields of one line.
struct Fields<'a> {
    schema: &'a Schema,
    slots: smallvec::SmallVec<[(usize, Cow<'a, [u8]>); 14]>,
}

impl<'a> Fields<'a> {
    /// `value` is called only for a field that is kept. Logs write `-` for none.
    fn offer(&mut self, name: &str, value: impl FnOnce() -> Cow<'a, [u8]>) {
        let Some(places) = self.schema.fields.get(name) else { return };
        let value = value();
        for &(slot, rank) in places.iter().filter(|_| !matches!(&*value, b"" | b"-")) {
            if rank < self.slots[slot].0 {
                self.slots[slot] = (rank, value.clone());
            }
        }
    }

    fn get(&self, slot: usize) -> &[u8] {
        &self.slots[slot].1
    }

    /// The peer, unless it is a trusted proxy or the log does not have it.
    fn client(&self) -> &[u8] {
        let (peer, trusted) = (self.get(ADDRESS), &self.schema.trusted_proxies);
        // Traefik logs all of X-Forwarded-For in the peer's place.
        if peer.contains(&b',') {
            return forwarded_client(peer, trusted).unwrap_or(peer);
        }
        let is_proxy = trusted.iter().any(|range| parse_address(peer).is_some_and(|peer| range.contains(&peer)));
        let forwarded = (peer.is_empty() || is_proxy).then(|| forwarded_client(self.get(FORWARDED_FOR), trusted));
        forwarded.flatten().unwrap_or(peer)
    }
}

/// `GET /path HTTP/1.1`, in which the path may hold spaces and the version may be absent.
fn method_and_path(request: &[u8]) -> Option<(&[u8], &[u8])> {
    let (method, rest) = text::split(request, b' ')?;
    let path = text::split_last(rest, b' ')
        .filter(|(_, version)| version.starts_with(b"HTTP/"))
        .map_or(rest, |(path, _)| path);
    (!method.is_empty() && method.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'-'))
        .then_some((method, path))
}

pub struct Parser<'a> {
    schema: &'a Schema,
    times: time::Times,
}

impl<'a> Parser<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, times: time::Times::default() }
    }

    /// Each line says its own format, so a log may change formats halfway.
    pub fn parse(&mut self, line: &[u8]) -> Result<Request, Unreadable> {
        let schema = self.schema;
        let mut fields = Fields { schema, slots: smallvec::smallvec![(usize::MAX, Cow::default()); schema.slots] };
        match line.first() {
            // Several lines that end in a lone CR would read as their first.
            _ if memchr::memchr(b'\r', line).is_some() => Err(Unreadable::LoneReturn),
            Some(b'{') => json::read(line, &mut fields).ok_or(Unreadable::UnknownFormat),
            Some(b'[') => text::read_envoy(line, &mut fields).ok_or(Unreadable::UnknownFormat),
            _ => text::read_combined(line, &mut fields),
        }?;
        let time = self.times.parse(fields.get(TIME)).ok_or(Unreadable::NoTime)?;
        let (method, path) = match (fields.get(PATH), method_and_path(fields.get(REQUEST))) {
            // Beside the request line, nginx's `uri` is the path after rewriting.
            (path, Some(request)) if path.is_empty() || !schema.path_is_mapped => request,
            (b"", None) if !line.starts_with(b"{") => return Err(Unreadable::NoRequest),
            (path, request) => (request.map_or(fields.get(METHOD), |(method, _)| method), path),
        };
        let client = fields.client();
        let values = schema.attributes.iter().map(|&(_, slot)| match slot {
            METHOD => method,
            PATH => path,
            ADDRESS => client,
            slot => fields.get(slot),
        });
        // Servers write other lines among those of requests, and Caddy's errors repeat their request.
        let logger = fields.get(LOGGER);
        let is_error = logger.starts_with(b"http.") && !logger.starts_with(b"http.log.access");
        let is_remark = !fields.get(MESSAGE).is_empty() && values.clone().chain([path, client]).all(<[u8]>::is_empty);
        if is_error || is_remark {
            return Err(Unreadable::NoRequest);
        }
        let mut packed = Vec::with_capacity(values.clone().map(|value| 4 + value.len()).sum());
        for value in values {
            packed.extend((value.len() as u32).to_le_bytes());
            packed.extend(value);
        }
        Ok(Request { time, values: packed.into() })
    }
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
