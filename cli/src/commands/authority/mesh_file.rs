//! `mesh.toml`: a platform's worlds, issuers and agents. Its paths are relative to its own folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;
use trustmesh_protocol::{
    Did, Duration, Key, Name, Score,
    documents::{MAX_WINDOW, Stage},
    refusal, require, toml_file,
};

use crate::files;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MeshFile {
    pub worlds: BTreeMap<Name, World>,
    pub issuers: BTreeMap<Name, Issuer>,
    pub agents: BTreeMap<Name, Agent>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct World {
    pub folder: PathBuf,
    pub policy: Option<PathBuf>,
    pub stage: Option<Stage>,
    /// The operator's private key, if that is not the caller's.
    pub operator: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub key: String,
    pub categories: BTreeSet<Name>,
    pub stage: Option<Stage>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub key: String,
    pub declared_trust: Option<Score>,
    #[serde(default)]
    pub worlds: BTreeSet<Name>,
    #[serde(default)]
    pub attestors: Vec<Attestor>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestor {
    pub issuer: Name,
    pub command: Vec<String>,
    category: Option<Name>,
    #[serde(default = "seconds::<10>")]
    pub timeout: Duration,
    #[serde(default = "seconds::<300>")]
    pub max_age: Duration,
    #[serde(default = "seconds::<3600>")]
    pub lifetime: Duration,
}

fn seconds<const SECONDS: i64>() -> Duration {
    Duration::seconds(SECONDS)
}

impl MeshFile {
    pub fn load(path: &Path) -> Result<Self> {
        let file = files::parse(path, |text| {
            let file: Self = toml_file::parse(text)?;
            file.check().map(|()| file)
        })?;
        let folder = std::path::absolute(path)?.parent().context("the mesh file has no folder")?.to_owned();
        Ok(Self { folder, ..file })
    }

    /// The name of a key that is given as a `did:key` or as its file.
    pub fn did(&self, key: &str) -> Result<Did> {
        if is_did(key) { Ok(key.parse()?) } else { Ok(self.private_key(key)?.did()) }
    }

    pub fn private_key(&self, file: &str) -> Result<Key> {
        files::key(&self.folder.join(file))
    }

    /// The issuer that signs an attestor's readings, and their category.
    pub fn signer<'a>(
        &'a self,
        attestor: &'a Attestor,
    ) -> trustmesh_protocol::Result<(&'a Issuer, &'a Name)> {
        let name = &attestor.issuer;
        let issuer = self.issuers.get(name);
        let issuer = issuer.ok_or_else(|| refusal!(ArgumentInvalid, "there is no [issuers.{name}]"))?;
        require!(!is_did(&issuer.key), ArgumentInvalid, "the `key` of {name} must be its file, to sign with");
        let only = issuer.categories.first().filter(|_| issuer.categories.len() == 1);
        let category = attestor.category.as_ref().or(only).filter(|it| issuer.categories.contains(*it));
        let category = category.ok_or_else(|| {
            refusal!(ArgumentInvalid, "`category` must name one of the `categories` of {name}")
        })?;
        Ok((issuer, category))
    }

    fn check(&self) -> trustmesh_protocol::Result<()> {
        for (name, issuer) in &self.issuers {
            require!(!issuer.categories.is_empty(), ArgumentInvalid, "issuers.{name}: `categories` is empty");
        }
        for (name, agent) in &self.agents {
            require!(
                agent.worlds.is_empty() || !is_did(&agent.key),
                ArgumentInvalid,
                "agents.{name}: only an agent itself joins its `worlds`, so `key` must be its file"
            );
            for attestor in &agent.attestors {
                self.signer(attestor)
                    .and(attestor.check())
                    .map_err(|refusal| refusal.about(format_args!("agents.{name}.attestors")))?;
            }
        }
        Ok(())
    }
}

impl Attestor {
    fn check(&self) -> trustmesh_protocol::Result<()> {
        require!(!self.command.is_empty(), ArgumentInvalid, "`command` is a program and its arguments");
        for (key, span) in [("timeout", self.timeout), ("max_age", self.max_age), ("lifetime", self.lifetime)]
        {
            let within = (Duration::seconds(1)..=MAX_WINDOW).contains(&span);
            require!(within, ArgumentInvalid, "`{key}` is {span}; it must be from 1s to 24h");
        }
        Ok(())
    }
}

fn is_did(key: &str) -> bool {
    key.starts_with("did:")
}
