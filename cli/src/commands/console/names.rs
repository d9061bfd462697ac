//! What people call keys, and the trust that they declare for them. Both come from the mesh file.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use maud::{Markup, html};
use trustmesh_protocol::{Did, Name, Score, refusal};

use crate::commands::authority::mesh_file::MeshFile;

#[derive(Default)]
pub struct Names {
    pub agents: BTreeMap<Did, Declared>,
    pub issuers: BTreeMap<Did, Name>,
}

/// An agent as the mesh file has it.
pub struct Declared {
    pub name: Name,
    pub trust: Option<Score>,
    pub worlds: Vec<Name>,
}

impl Names {
    pub fn load(path: &Path) -> Result<Self> {
        let (file, mut names) = (MeshFile::load(path)?, Self::default());
        for (name, agent) in &file.agents {
            let worlds = agent.worlds.iter().cloned().collect();
            let declared = Declared { name: name.clone(), trust: agent.declared_trust, worlds };
            names.agents.insert(file.did(&agent.key)?, declared);
        }
        for (name, issuer) in &file.issuers {
            names.issuers.insert(file.did(&issuer.key)?, name.clone());
        }
        Ok(names)
    }

    /// The key that someone means by a name or a `did:key`.
    pub fn find(&self, typed: &str) -> trustmesh_protocol::Result<Did> {
        let typed = typed.trim();
        if typed.starts_with("did:") {
            return typed.parse();
        }
        let found = self.agents.iter().find(|(_, agent)| agent.name.eq_ignore_ascii_case(typed));
        let unknown = || refusal!(NotFound, "{typed:?} is not a did:key, nor an agent of the --mesh-file");
        found.map(|(key, _)| *key).ok_or_else(unknown)
    }

    pub fn declared_trust(&self, agent: Did) -> Option<Score> {
        self.agents.get(&agent)?.trust
    }

    /// A key's name, or else both ends of it.
    pub fn of(&self, key: Did) -> String {
        let name = self.agents.get(&key).map(|agent| &agent.name).or_else(|| self.issuers.get(&key));
        name.map(Name::to_string).unwrap_or_else(|| {
            let text = key.to_string();
            format!("{}…{}", &text["did:key:".len()..][..8], &text[text.len() - 6..])
        })
    }

    /// A link to an agent's page.
    pub fn agent(&self, key: Did) -> Markup {
        html! { a.name href={ "agent?agent=" (key) } title=(key) { (self.of(key)) } }
    }

    /// Whose word a receipt is: the world in which the act was, or the key that signed it.
    pub fn issuer(&self, key: Did, world: Option<&Name>) -> Markup {
        html! { span.name title=(key) { (world.map_or_else(|| self.of(key), Name::to_string)) } }
    }
}
