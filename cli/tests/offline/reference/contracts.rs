//! The pages of RPCs and of reasons.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::Label,
};
use trustmesh_api::{DESCRIPTORS, status};

use super::{keep_current, line};

// A comment is found by the field numbers in descriptor.proto that lead to what it is about.
const MESSAGE: i32 = 4;
const ENUM: i32 = 5;
const SERVICE: i32 = 6;
const MEMBER: i32 = 2;

const INTRODUCTION: &str = "\
Documents and parameters travel as `bytes` of JSON, and times as RFC 3339. An error is a gRPC status with a [reason](reasons.md).
Every RPC is safe to send again after `UNAVAILABLE` or `RESOURCE_EXHAUSTED`. An answer's `log_size` is the size of the log that
it reflects, and a request's `min_log_size` waits for that size; see [Freshness](../architecture.md#freshness).";

fn files() -> Vec<FileDescriptorProto> {
    let mut files = FileDescriptorSet::decode(DESCRIPTORS).unwrap().file;
    files.sort_by_key(|file| (file.package() != "trustmesh.gateway.v1", file.name.clone()));
    files
}

fn comment(file: &FileDescriptorProto, path: &[i32]) -> String {
    let found = file.source_code_info.iter().flat_map(|info| &info.location).find(|it| it.path == path);
    line(found.unwrap().leading_comments())
}

/// `.trustmesh.ledger.v1.Entry` as `ledger.Entry`.
fn short(name: &str) -> String {
    name.trim_start_matches(".trustmesh.").replace(".v1.", ".")
}

fn type_of(message: &DescriptorProto, field: &FieldDescriptorProto) -> String {
    // A map is a repeated message that the compiler nests in the map's own.
    let mut entries = message.nested_type.iter().filter(|it| it.options.iter().any(|it| it.map_entry()));
    if let Some(entry) = entries.find(|it| field.type_name().ends_with(&format!(".{}", it.name()))) {
        return format!("map of {} to {}", type_of(entry, &entry.field[0]), type_of(entry, &entry.field[1]));
    }
    let label = match (field.label(), field.proto3_optional()) {
        (Label::Repeated, _) => "repeated ",
        (_, true) => "optional ",
        _ => "",
    };
    match short(field.type_name()) {
        name if name.is_empty() => {
            format!("{label}{}", field.r#type().as_str_name()["TYPE_".len()..].to_lowercase())
        }
        name => format!("{label}[{name}](#{})", name.to_lowercase().replace('.', "")),
    }
}

/// Each message and enum by its short name, with its comment and a line for each member.
fn types(files: &[FileDescriptorProto]) -> BTreeMap<String, (String, Vec<String>)> {
    let mut types = BTreeMap::new();
    for file in files {
        let named = |name: &str| short(&format!(".{}.{name}", file.package()));
        for (at, message) in (0..).zip(&file.message_type) {
            let fields = (0..).zip(&message.field).map(|(member, field)| match field.name() {
                name @ ("log_size" | "min_log_size") => format!("`{name}`"),
                name => format!(
                    "`{name}` ({}): {}",
                    type_of(message, field),
                    comment(file, &[MESSAGE, at, MEMBER, member])
                ),
            });
            types.insert(named(message.name()), (comment(file, &[MESSAGE, at]), fields.collect()));
        }
        for (at, choice) in (0..).zip(&file.enum_type).filter(|(_, it)| it.name() != "Reason") {
            let values = (0..).zip(&choice.value).map(|(member, value)| {
                format!("`{}`: {}", value.name(), comment(file, &[ENUM, at, MEMBER, member]))
            });
            types.insert(named(choice.name()), (comment(file, &[ENUM, at]), values.collect()));
        }
    }
    types
}

fn section(heading: &str, comment: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("\n- {item}")).collect();
    format!("\n### {heading}\n\n{}\n", format!("{comment}\n{items}").trim_end())
}

#[test]
fn the_page_of_rpcs_is_current() {
    let files = files();
    let (mut types, mut index, mut text) = (types(&files), Vec::new(), String::new());
    let fields = files.iter().flat_map(|file| &file.message_type).flat_map(|message| &message.field);
    let linked: Vec<_> = fields.map(FieldDescriptorProto::type_name).collect();
    for file in &files {
        for (at, service) in (0..).zip(&file.service) {
            let (name, package, source) = (service.name(), file.package(), file.name());
            index.push(format!("[{name}](#{})", name.to_lowercase()));
            let about = comment(file, &[SERVICE, at]);
            text += &format!("\n## {name}\n\nIn [`{package}`](../../proto/{source}). {about}\n");
            for (member, rpc) in (0..).zip(&service.method) {
                // `buf lint` sees to it that no two RPCs share a message, but a field may hold one.
                let mut side = |word: &'static str, message: &str| {
                    let (_, fields) = types[&short(message)].clone();
                    if !linked.contains(&message) {
                        types.remove(&short(message));
                    }
                    fields.into_iter().map(move |field| format!("{word} {field}"))
                };
                let gives = if rpc.server_streaming() { "streams" } else { "gives" };
                let fields = side("takes", rpc.input_type()).chain(side(gives, rpc.output_type()));
                text += &section(rpc.name(), &comment(file, &[SERVICE, at, MEMBER, member]), fields);
            }
        }
    }
    text += "\n## Types\n";
    text.extend(
        types.into_iter().map(|(name, (about, members))| section(&name, &about, members.into_iter())),
    );
    keep_current(
        "rpcs.md",
        &format!("# RPCs\n\n{} · [Types](#types)\n\n{INTRODUCTION}\n{text}", index.join(" · ")),
    );
}

#[test]
fn the_page_of_reasons_is_current() {
    let files = files();
    let file = files.iter().find(|file| file.name().ends_with("/reason.proto")).unwrap();
    let mut rows: Vec<_> = (0..)
        .zip(&file.enum_type[0].value)
        .map(|(member, value)| {
            let name = &value.name()["REASON_".len()..];
            let code = status::code(name.parse().unwrap());
            format!("| `{name}` | {code:?} | {} |\n", comment(file, &[ENUM, 0, MEMBER, member]))
        })
        .collect();
    rows.sort();
    let text = format!(
        "# Reasons\n\n{}\nCommands print it before the message, and as `reason` with `--json`.\n\n\
         | reason | gRPC code | meaning |\n| --- | --- | --- |\n{}",
        comment(file, &[ENUM, 0]),
        rows.concat()
    );
    keep_current("reasons.md", &text);
}
