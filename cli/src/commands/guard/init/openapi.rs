//! Routes and actions from the operations of an OpenAPI 3.0, 3.1 or 3.2 description.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use anyhow::{Result, ensure};
use http::Uri;
use serde_json::Value;
use trustmesh_guard::{BodyKind, Route};
use trustmesh_protocol::{documents::Severity, require};

use super::{
    Draft,
    references::{Description, Node},
};

const METHODS: [&str; 9] = ["GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY"];
/// How many schemas are looked at for one that is made of others, since those may lead back to it.
const MAX_PARTS: usize = 256;

pub fn add_operations(draft: &mut Draft, file: &Path) -> Result<()> {
    let mut description = Description::default();
    let (root, file) = (description.read(file, "")?, file.display());
    require!(
        root.value["swagger"].is_null(),
        SchemaUnsupported,
        "{file} is Swagger 2; convert it to OpenAPI 3 first"
    );
    let version = text(&root.value["openapi"]);
    require!(version.split('.').next() == Some("3"), SchemaUnsupported, "{file} has no `openapi` of 3.x");

    let upstream = draft.settings.upstream.as_deref().map(str::parse::<Uri>).transpose()?;
    let upstream_has_base = upstream.is_some_and(|url| url.path() != "/");
    let paths = description.follow(root.inner(&root.value["paths"]))?;
    for (path, item) in
        paths.value.as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"))
    {
        let Ok(item) = description.follow(paths.inner(item)).inspect_err(|why| draft.leave_out(path, why))
        else {
            continue;
        };
        for (method, operation) in operations(&item) {
            let add = || -> Result<()> {
                let operation = description.follow(operation)?;
                let server = [&operation, &item, &root].into_iter().find_map(|it| it.value["servers"].get(0));
                let base = server.filter(|_| !upstream_has_base).map(base_path).unwrap_or_default();
                let key = format!("{method} {base}/{}", path.trim().trim_start_matches('/'));
                ensure!(!key.contains(['?', '#']), "a route is a path alone, with no `?` or `#`");
                let action = name(&operation, &method, path);
                let route = Route { action, ..route(&mut description, &item, &operation)? };
                Ok(draft.add_route(&key, route, severity(&method))?)
            };
            if let Err(why) = add() {
                draft.leave_out(&format!("{method} {path}"), &why);
            }
        }
    }
    Ok(())
}

/// A scalar as it was written, since YAML makes a number of `3.1` or `8443` without quotes.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

fn operations(item: &Node) -> Vec<(String, Node)> {
    let fields = item.value.as_object().into_iter().flatten();
    let fixed = fields.map(|(key, value)| (key.to_ascii_uppercase(), item.inner(value)));
    fixed
        .filter(|(method, _)| METHODS.contains(&&**method))
        .chain(item.members("additionalOperations"))
        .collect()
}

fn severity(method: &str) -> Severity {
    match method {
        "GET" | "HEAD" | "OPTIONS" | "QUERY" => Severity::Low,
        "DELETE" => Severity::High,
        _ => Severity::Medium,
    }
}

/// The `operationId`, or else such as `get.invoices.id`.
fn name(operation: &Node, method: &str, path: &str) -> String {
    Some(text(&operation.value["operationId"])).filter(|id| !id.is_empty()).unwrap_or_else(|| {
        let words = path.split(['/', '{', '}']).filter(|word| !word.is_empty());
        words.fold(method.to_ascii_lowercase(), |name, word| format!("{name}.{word}"))
    })
}

/// The path of a server's URL, with its variables at their defaults and no slash at its end.
fn base_path(server: &Value) -> String {
    let variables = server["variables"].as_object().into_iter().flatten();
    let url = variables.fold(text(&server["url"]), |url, (name, it)| {
        url.replace(&format!("{{{name}}}"), &text(&it["default"]))
    });
    let path =
        url.split_once("//").map_or(&*url, |(_, rest)| rest.split_once('/').map_or("", |(_, path)| path));
    path.split('/')
        .filter(|segment| !["", "."].contains(segment))
        .map(|segment| format!("/{segment}"))
        .collect()
}

/// Where an operation's parameters come, and which may repeat.
fn route(description: &mut Description, item: &Node, operation: &Node) -> Result<Route> {
    // An operation's parameter replaces its path's of the same name.
    let mut query = BTreeMap::new();
    for parameter in [item, operation].into_iter().flat_map(|it| it.items("parameters")) {
        let parameter = description.follow(parameter)?;
        if text(&parameter.value["in"]).eq_ignore_ascii_case("query") {
            let list = repeats(&parameter.value)
                && is_array(description, parameter.inner(&parameter.value["schema"]))?;
            query.insert(text(&parameter.value["name"]), list);
        }
    }
    let mut lists: Vec<_> = query.iter().filter(|(_, list)| **list).map(|(name, _)| name.clone()).collect();

    let content = description.follow(operation.inner(&operation.value["requestBody"]))?.members("content");
    let offered = |wanted| {
        content.iter().find(|(media_type, _)| body_kind(media_type) == wanted).map(|it| (wanted, &it.1))
    };
    let body = [BodyKind::Json, BodyKind::Form, BodyKind::Opaque].into_iter().find_map(offered);
    if let Some((BodyKind::Form, form)) = body {
        let form = description.follow(form.clone())?;
        let parts = parts(description, form.inner(&form.value["schema"]))?;
        for (name, field) in parts.iter().flat_map(|part| part.members("properties")) {
            if repeats(&form.value["encoding"][&name]) && is_array(description, field)? {
                lists.push(name);
            }
        }
    }
    lists.sort();
    lists.dedup();
    let query = if body.is_some() { query.into_keys().collect() } else { Vec::new() };
    Ok(Route { body: Some(body.map_or(BodyKind::None, |(kind, _)| kind)), query, lists, ..Route::default() })
}

fn body_kind(media_type: &str) -> BodyKind {
    match media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "application/x-www-form-urlencoded" => BodyKind::Form,
        json if json == "application/json" || json.ends_with("+json") => BodyKind::Json,
        _ => BodyKind::Opaque,
    }
}

/// Whether an array is sent as its key once for each item. That is the default of the style `form` alone.
fn repeats(encoding: &Value) -> bool {
    encoding["explode"].as_bool().unwrap_or(encoding["style"].as_str().is_none_or(|style| style == "form"))
}

fn is_array(description: &mut Description, schema: Node) -> Result<bool> {
    let says_so = |part: &Node| {
        part.value["type"] == "array" || part.items("type").iter().any(|it| it.value == "array")
    };
    Ok(parts(description, schema)?.iter().any(says_so))
}

/// A schema and those that it is made of.
fn parts(description: &mut Description, schema: Node) -> Result<Vec<Node>> {
    let (mut waiting, mut parts) = (VecDeque::from([schema]), Vec::new());
    while let Some(schema) = waiting.pop_front().filter(|_| parts.len() < MAX_PARTS) {
        let schema = description.follow(schema)?;
        waiting.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| schema.items(key)));
        parts.push(schema);
    }
    Ok(parts)
}
