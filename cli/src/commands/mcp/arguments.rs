//! What the tools take. The comments on the fields are what the model reads.

use std::time::Duration;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Map, Value};
use trustmesh_protocol::{Result, limits};

/// Hosts commonly give up on a call after a minute.
const MAX_WAIT_SECONDS: u16 = 45;

pub fn wait(seconds: u16) -> Result<Duration> {
    limits::at_most("`waitSeconds`", seconds.into(), MAX_WAIT_SECONDS.into())?;
    Ok(Duration::from_secs(seconds.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worlds {
    /// Only worlds of this category.
    pub category: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct World {
    /// The world's slug, such as `benchmark`.
    pub world: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// The world's slug.
    pub world: String,
    /// Only this part, as a JSON Pointer such as `/challenges/0/statement`.
    pub pointer: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The world's slug.
    pub world: String,
    /// The action, as the world's policy names it.
    pub action: String,
    /// Its parameters.
    #[serde(default)]
    pub params: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Act {
    /// The world's slug.
    pub world: String,
    /// The action, as the world's policy names it.
    pub action: String,
    /// Its parameters.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// Leave it out for a new request. To ask again about an earlier one, its `requestId`, with the same action and params.
    pub request_id: Option<String>,
    /// How long to wait if a person must approve it.
    #[serde(default)]
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    pub wait_seconds: u16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Events {
    /// The world's slug.
    pub world: String,
    /// The last call's `after`, to read on from there.
    #[serde(default)]
    pub after: u64,
    /// How long to wait for the first event; 5 if it is left out.
    #[schemars(range(min = 1, max = MAX_WAIT_SECONDS))]
    pub wait_seconds: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reputation {
    /// Only this category, such as `benchmark`.
    pub category: Option<String>,
    /// Also say when the score will fall below this, if nothing is added.
    pub bar: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// How far back, such as `15m` or `1h`; at most `24h`, and `5m` if it is left out.
    pub window: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    /// The `decision` of a refusal, a join or an action.
    pub decision: u64,
}
