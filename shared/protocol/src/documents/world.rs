//! A world's binding record, its approval, and what it signs while it runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Stage;
use crate::{Body, Did, Form, Header, Name, Result, Signed, json::Literal, limits, require};

/// Binds a world's names to its key, its operator and its address. The world's key signs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorldRecord {
    /// A second name that the world answers to.
    pub world_id: Name,
    /// The name by which policies and decisions know it.
    pub slug: Name,
    /// Its name for people.
    pub name: String,
    /// The category of its receipts.
    pub category: Name,
    /// Where its `WorldService` listens.
    pub endpoint: String,
    /// Where it describes itself; may be empty.
    pub agent_card_url: String,
    /// Who sets its policy and may replace this record.
    pub operator: Did,
    /// The key that signs its announcements, events and receipts.
    pub world_key: Did,
    /// Higher in each record that replaces another.
    pub version: u64,
}

impl WorldRecord {
    /// A first version, whose `worldId` and name are its slug.
    pub fn new(slug: Name, category: Name, endpoint: String, operator: Did, world_key: Did) -> Self {
        let (world_id, name, agent_card_url) = (slug.clone(), slug.to_string(), String::new());
        Self { world_id, slug, name, category, endpoint, agent_card_url, operator, world_key, version: 1 }
    }

    /// Each field in which `announced` differs, with both values.
    pub fn differences(&self, announced: &Self) -> Vec<String> {
        let (bound, announced) = (serde_json::json!(self), serde_json::json!(announced));
        let fields = bound.as_object().into_iter().flatten();
        fields
            .filter(|(field, value)| announced[field] != **value)
            .map(|(field, value)| format!("`{field}` is {} but is bound to {value}", announced[field]))
            .collect()
    }

    fn check_fields(&self) -> Result<()> {
        let is_url = |url: &str| {
            let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
            rest.is_some_and(|rest| {
                (1..=500).contains(&rest.len()) && rest.bytes().all(|byte| byte.is_ascii_graphic())
            })
        };
        let Self { endpoint, agent_card_url: card, .. } = self;
        require!(
            is_url(endpoint),
            DocumentInvalid,
            "`endpoint` {endpoint:?} is not an https:// or http:// URL"
        );
        require!(card.is_empty() || is_url(card), DocumentInvalid, "`agentCardUrl` {card:?} is not a URL");
        limits::identifier("name", &self.name)
    }
}

impl Body for WorldRecord {
    const SCHEMA: &str = "trustmesh.world.v1";

    fn validate(&self, header: &Header) -> Result<()> {
        require!(
            header.issuer == self.world_key,
            DocumentInvalid,
            "a world's record is signed by its `worldKey`"
        );
        self.check_fields()
    }
}

/// The operator's countersignature on a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    /// The record, signed by the world.
    pub record: Signed<WorldRecord>,
}

impl Body for Registration {
    const SCHEMA: &str = "trustmesh.registration.v1";

    fn validate(&self, header: &Header) -> Result<()> {
        require!(
            header.issuer == self.record.operator,
            DocumentInvalid,
            "a record is countersigned by its `operator`"
        );
        require!(
            header.mesh == self.record.header().mesh,
            MeshMismatch,
            "the record was signed for another mesh"
        );
        Ok(())
    }

    fn prove(&self, _: &Header) -> Result<()> {
        self.record.clone().verify().map(drop)
    }
}

/// An admin's approval of one version of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorldApproval {
    /// The world's slug.
    pub world: Name,
    /// The key and the version that the admin saw, so that a record swapped in meanwhile is not approved.
    pub world_key: Did,
    /// See `world_key`.
    pub version: u64,
    /// How far its receipts are believed.
    pub stage: Stage,
}

impl Body for WorldApproval {
    const SCHEMA: &str = "trustmesh.world-approval.v1";
}

/// An admin's removal of a world that was never approved, which frees its names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorldRejection {
    /// The world's slug.
    pub world: Name,
}

impl Body for WorldRejection {
    const SCHEMA: &str = "trustmesh.world-rejection.v1";
}

/// A world's word that it is up, repeated as its heartbeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Announcement {
    /// What it takes its record to be.
    pub world: WorldRecord,
}

impl Body for Announcement {
    const SCHEMA: &str = "trustmesh.announcement.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        self.world.check_fields()
    }
}

/// Something that happened in a world, signed by it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// The world's slug.
    pub world: Name,
    /// Its number in that world, from 1.
    pub sequence: u64,
    /// What kind of event it is, such as `benchmark.scored`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The one agent that may see it, if it is private.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Did>,
    /// The world's own account of it.
    #[serde(deserialize_with = "Literal::value")]
    pub data: Value,
}

impl Body for Event {
    const SCHEMA: &str = "trustmesh.event.v1";
    const FORM: Form = Form::Passing;
}
