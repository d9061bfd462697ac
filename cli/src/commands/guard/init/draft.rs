//! A guard's settings and its policy, as they grow by one route or tool at a time.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;
use trustmesh_guard::{Route, RouteSet, Settings};
use trustmesh_protocol::{
    Did, Name, Result,
    documents::{Policy, Severity},
    json::to_canonical,
    limits, require,
};

/// Short of an action's 128 characters, to leave room for a number.
const NAME_CHARS: usize = 120;
/// What signing adds to a policy, and a little more.
const HEADER_BYTES: usize = 1024;

#[derive(Serialize)]
pub struct Action {
    pub name: String,
    /// The route or the tool.
    pub call: String,
    pub severity: Severity,
}

pub struct Draft {
    pub settings: Settings,
    pub actions: Vec<Action>,
    pub warnings: Vec<String>,
    routes: RouteSet,
    /// The names that are taken, each with the last number that has been tried after it.
    names: HashMap<String, usize>,
}

impl Draft {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            actions: Vec::new(),
            warnings: Vec::new(),
            routes: RouteSet::default(),
            names: HashMap::new(),
        }
    }

    /// Adds a route, unless the guard could not run with it.
    pub fn add_route(&mut self, key: &str, route: Route, severity: Severity) -> Result<()> {
        require!(!self.settings.routes.contains_key(key), ArgumentInvalid, "{key:?} is already mapped");
        let route = Route { action: plain_name(&route.action), ..route };
        self.routes.add(key, &route)?;
        let action = self.take_name(&route.action);
        self.settings.routes.insert(key.to_owned(), Route { action: action.clone(), ..route });
        self.actions.push(Action { name: action, call: key.escape_debug().to_string(), severity });
        Ok(())
    }

    pub fn add_tool(&mut self, tool: &str, severity: Severity) {
        let action = self.take_name(&plain_name(tool));
        self.settings.tools.insert(tool.to_owned(), action.clone());
        self.actions.push(Action { name: action, call: tool.escape_debug().to_string(), severity });
    }

    pub fn leave_out(&mut self, what: &str, why: &anyhow::Error) {
        let why = format!("{why:#}").replace('\n', " ");
        self.warnings.push(format!("{what:?} is not mapped: {why}"));
    }

    /// The stem, with a number after it if another action has that name.
    fn take_name(&mut self, stem: &str) -> String {
        let mut name = stem.to_owned();
        while self.names.contains_key(&name) {
            let number = self.names.entry(stem.to_owned()).or_default();
            *number += 1;
            name = format!("{stem}.{number}");
        }
        self.names.insert(name.clone(), 1);
        name
    }

    /// The policy's file, in which `agents` hold the authority for the high actions.
    pub fn policy(&mut self, world: &Name, agents: &[Did]) -> Result<String> {
        let mut text = format!(
            "world = \"{world}\"\n\
             # Until this is \"enforce\", what would be denied is logged and let through: `trustmesh policy report {world}`.\n\
             mode = \"shadow\"\n\n\
             [join]\n\
             # min_reputation = {{ benchmark = 0.7 }}\n"
        );
        for Action { name, call, severity } in &self.actions {
            text += &format!("\n# {call}\n[actions.\"{name}\"]\nseverity = \"{severity}\"\n");
            text.extend((*severity >= Severity::High).then(|| format!("agents = {}\n", json!(agents))));
        }

        let high = self.actions.iter().filter(|it| it.severity >= Severity::High).count();
        if high > 0 && agents.is_empty() {
            self.warnings.push(format!(
                "no agent may take the {high} high action(s) until it is among their `agents`"
            ));
        }
        let bytes = to_canonical(&Policy::from_toml(text.as_bytes())?)?.len() + HEADER_BYTES;
        if let Err(refusal) = limits::at_most("bytes of the signed policy", bytes, limits::DOCUMENT_BYTES) {
            self.warnings.push(format!(
                "{}; remove routes and their actions, or let routes share one",
                refusal.message
            ));
        }
        Ok(text)
    }
}

/// A name that needs no quoting in a header, a shell or a TOML string.
fn plain_name(wanted: &str) -> String {
    let words = wanted.split(|c: char| !c.is_ascii_alphanumeric() && !"_-./:".contains(c));
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    name.truncate(NAME_CHARS);
    if name.is_empty() { "action".to_owned() } else { name }
}
