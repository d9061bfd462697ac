//! From an HTTP request to an action. A request that two servers could read differently is refused, not tidied, so
//! the upstream gets the very bytes that were checked.

use std::collections::BTreeMap;

use http::{HeaderMap, Method};
use matchit::{InsertError, Router};
use serde_json::Value;
use trustmesh_protocol::{Digest, Result, limits, refusal, require};

use crate::{
    gate::Wish,
    headers,
    params::{self, Params},
    settings::{BodyKind, Route},
};

/// The parameter that stands for a body which has no members of its own.
const BODY: &str = "body";

/// An agent's request, as far as the guard is shown it.
#[derive(Clone, Copy, Debug)]
pub struct Shown<'a> {
    pub method: &'a str,
    /// The path and the query, as they were sent.
    pub target: &'a str,
    pub headers: &'a HeaderMap,
    /// `None` if a proxy has kept it back.
    pub body: Option<&'a [u8]>,
}

#[derive(Debug, Default)]
pub struct Routes {
    all: Vec<(Route, BodyKind)>,
    by_method: BTreeMap<String, Paths>,
}

/// The place of each path's route in [`Routes::all`].
#[derive(Debug, Default)]
struct Paths {
    exact: Router<usize>,
    /// As a server that ignores letter case and a last slash would have it.
    lenient: Router<usize>,
}

/// Routes that a guard could run with together, for one who finds them one at a time.
#[derive(Debug, Default)]
pub struct RouteSet(Routes);

impl RouteSet {
    /// Adds a route, unless it is malformed or could be taken for an earlier one.
    pub fn add(&mut self, key: &str, route: &Route) -> Result<()> {
        // First alone, since a router keeps part of a malformed path that it refuses.
        Routes::default().add(key, route).and_then(|()| self.0.add(key, route))
    }
}

impl Routes {
    pub fn new(routes: &BTreeMap<String, Route>) -> Result<Self> {
        let mut new = Self::default();
        for (key, route) in routes {
            new.add(key, route).map_err(|refusal| refusal.about(format_args!("routes.{key:?}")))?;
        }
        Ok(new)
    }

    fn add(&mut self, key: &str, route: &Route) -> Result<()> {
        let parts =
            key.trim().split_once(' ').map(|(method, path)| (method.to_ascii_uppercase(), path.trim()));
        let (method, path) =
            parts.filter(|(method, _)| method.parse::<Method>().is_ok()).ok_or_else(|| {
                refusal!(ArgumentInvalid, "write a method and a path, as in \"GET /invoices/{{id}}\"")
            })?;
        require!(decode_path(path)? == path, ArgumentInvalid, "write the path with no percent-encoding");
        limits::identifier("action", &route.action)?;
        let usual =
            if matches!(&*method, "POST" | "PUT" | "PATCH") { BodyKind::Json } else { BodyKind::None };
        let (paths, place) = (self.by_method.entry(method).or_default(), self.all.len());
        let added = paths.exact.insert(path, place).and_then(|()| paths.lenient.insert(lenient(path), place));
        added.map_err(|error| match error {
            InsertError::InvalidParamSegment => refusal!(ArgumentInvalid, "`{{name}}` must end its segment"),
            error => refusal!(ArgumentInvalid, "{error}"),
        })?;
        self.all.push((route.clone(), route.body.unwrap_or(usual)));
        Ok(())
    }

    /// Each route's action, and whether its body would go unread.
    pub fn actions(&self, sees_body: bool) -> impl Iterator<Item = (&str, bool)> {
        self.all.iter().map(move |(route, kind)| {
            (&*route.action, *kind == BodyKind::Opaque || (*kind != BodyKind::None && !sees_body))
        })
    }

    pub fn read(&self, request: Shown<'_>) -> Result<Wish> {
        let Shown { method, target, headers, body } = request;
        headers::screen(headers)?;
        require!(
            target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'),
            ArgumentInvalid,
            "the URL has a space, a `#` or a character that must be percent-encoded"
        );
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let ((route, kind), mut params) = self.find(method, path)?;
        let in_path = params.values.clone();

        // A parameter has one place. Else a decoy in the query would be checked, and the body's default used.
        for (name, value) in params::fields(query, &route.lists)? {
            let belongs = *kind == BodyKind::None || route.query.contains(&name);
            require!(belongs, ArgumentInvalid, "this operation does not take {name:?} in its query");
            params.add(name, value)?;
        }
        for (name, value) in body.map_or(Ok(Vec::new()), |body| read_body(route, *kind, headers, body))? {
            let misplaced = route.query.iter().any(|it| params::outline(it) == params::outline(&name));
            require!(!misplaced, ArgumentInvalid, "this operation takes {name:?} in its query, not its body");
            let as_in_path = value.as_str().map_or_else(|| value.clone(), params::segment);
            if in_path.get(&name) != Some(&as_in_path) {
                params.add(name, value)?;
            }
        }
        let announced = body.is_none() && headers::announce_body(headers);
        if announced {
            // An unseen form could carry `_method`.
            require_kind(*kind, headers)?;
        }
        let hidden = announced || (body.is_none() && *kind != BodyKind::None);
        Ok(Wish {
            action: route.action.clone(),
            params: params.values,
            request_id: headers::idempotency_key(headers)?,
            body_unread: hidden || *kind == BodyKind::Opaque,
        })
    }

    fn find(&self, method: &str, path: &str) -> Result<(&(Route, BodyKind), Params)> {
        let decoded = decode_path(path)?;
        let found =
            self.by_method.get(method).and_then(|paths| Some((paths, paths.exact.at(&decoded).ok()?)));
        let (paths, found) = found.ok_or_else(|| {
            refusal!(ActionUnknown, "the guard maps no action to {:?}", format!("{method} {path}"))
        })?;
        // Some servers route before they decode, and some leniently. All must reach the same operation.
        let lenient = lenient(&decoded);
        let agree = [paths.exact.at(path), paths.lenient.at(&lenient)]
            .iter()
            .all(|other| other.as_ref().ok().is_none_or(|other| other.value == found.value));
        // To Rails and others, `/invoices/export.json` is `/invoices/export` in a format, and no `/invoices/{id}`.
        let bare = lenient.rsplit_once('.').filter(|(_, format)| !format.contains('/'));
        let bare = bare.and_then(|(bare, _)| paths.lenient.at(bare).ok());
        let agree = agree && bare.is_none_or(|other| other.params.len() >= found.params.len());
        require!(agree, ArgumentInvalid, "the path {path:?} could be taken for another operation's");
        let mut params = Params::default();
        found
            .params
            .iter()
            .try_for_each(|(name, text)| params.add(name.to_owned(), params::segment(text)))?;
        Ok((&self.all[*found.value], params))
    }
}

fn lenient(path: &str) -> String {
    params::caseless(path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path))
}

/// Refuses a path that any step of normalizing or decoding could give other segments.
fn decode_path(path: &str) -> Result<String> {
    let plain = path.starts_with('/') && !path.contains("//");
    require!(plain, ArgumentInvalid, "the path {path:?} must start with `/`, and have no empty segment");
    let segments = path.split('/').map(|segment| {
        let segment = params::decode(segment)?;
        let splits = segment.contains(['/', '\\', '%', ';', '?', '#']) || segment.contains(char::is_control);
        require!(
            !splits && segment.trim() == segment && !matches!(&*segment, "." | ".."),
            ArgumentInvalid,
            "servers disagree on the path segment {segment:?}; use no dot segment, and none of / \\ % ; ? # in one"
        );
        Ok(segment)
    });
    Ok(segments.collect::<Result<Vec<_>>>()?.join("/"))
}

fn require_kind(kind: BodyKind, headers: &HeaderMap) -> Result<()> {
    match kind {
        BodyKind::Json => headers::require_content(headers, headers::JSON),
        BodyKind::Form => headers::require_content(headers, "application/x-www-form-urlencoded"),
        BodyKind::None | BodyKind::Opaque => Ok(()),
    }
}

fn read_body(
    route: &Route,
    kind: BodyKind,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Vec<(String, Value)>> {
    if body.is_empty() {
        return Ok(Vec::new());
    }
    require_kind(kind, headers)?;
    match kind {
        BodyKind::None => Err(refusal!(ArgumentInvalid, "this operation takes no body")),
        BodyKind::Opaque => Ok(vec![(BODY.to_owned(), format!("sha256:{}", Digest::of([body])).into())]),
        BodyKind::Form => {
            let text =
                str::from_utf8(body).map_err(|error| refusal!(ArgumentInvalid, "the body: {error}"))?;
            params::fields(text, &route.lists)
        }
        BodyKind::Json => Ok(match params::value(params::document(body)?)? {
            Value::Object(members) => members.into_iter().collect(),
            other => vec![(BODY.to_owned(), other)],
        }),
    }
}
