//! Receipts, and changes to their state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Body, Did, Form, Header, Name, Result, Timestamp, json::Literal, limits, require};

keywords! {
    /// Who speaks in a receipt.
    exact ReceiptType {
        /// A world, about a session in it.
        WorldAttestation = "world-attestation",
        /// Admission, about one action.
        Execution = "execution",
        /// Any issuer.
        Attestation = "attestation",
    }
}

keywords! {
    /// How the work ended.
    exact Outcome {
        /// It was done.
        Success = "success",
        /// Some of it was done.
        Partial = "partial",
        /// It was not done.
        Failure = "failure",
    }
}

/// An issuer's statement of how an agent behaved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receipt {
    /// Who speaks.
    #[serde(rename = "type")]
    pub kind: ReceiptType,
    /// The agent.
    pub subject: Did,
    /// The kind of work.
    pub category: Name,
    /// How it ended.
    pub outcome: Outcome,
    /// From 0 to 1.
    pub score: f64,
    /// Where the action was; on `execution` receipts only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub world: Option<Name>,
    /// How many observations it sums up, from 1 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observations: Option<u32>,
    /// How many agents took part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub participant_count: Option<u32>,
    /// The amount that was settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// Finer marks, each from 0 to 100.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dimensions: BTreeMap<String, f64>,
    /// The issuer's name for the work; on `execution` receipts, the decision's `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// When it stops counting. A receipt that has one is evidence for trust only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Anything else.
    #[serde(default, skip_serializing_if = "Map::is_empty", deserialize_with = "Literal::object")]
    pub metadata: Map<String, Value>,
}

impl Receipt {
    /// A receipt with no optional field.
    pub fn new(kind: ReceiptType, subject: Did, category: Name, outcome: Outcome, score: f64) -> Self {
        Self {
            kind,
            subject,
            category,
            outcome,
            score,
            world: None,
            observations: None,
            participant_count: None,
            value: None,
            dimensions: BTreeMap::new(),
            task_id: None,
            expires_at: None,
            metadata: Map::new(),
        }
    }

    /// Whether it speaks against the agent.
    pub fn is_negative(&self) -> bool {
        self.score < 0.5
    }
}

impl Body for Receipt {
    const SCHEMA: &str = "trustmesh.receipt.v1";
    const FORM: Form = Form::Portable;
    const MAX_BYTES: usize = limits::RECEIPT_BYTES;

    fn validate(&self, _: &Header) -> Result<()> {
        let within = |field: &str, value: Option<f64>, least: f64, most: f64| -> Result<()> {
            let Some(value) = value else { return Ok(()) };
            require!(value >= least, DocumentInvalid, "`{field}` is {value}; the least is {least}");
            require!(value <= most, DocumentInvalid, "`{field}` is {value}; the most is {most}");
            Ok(())
        };
        within("score", Some(self.score), 0.0, 1.0)?;
        within("observations", self.observations.map(f64::from), 1.0, 100.0)?;
        within("participantCount", self.participant_count.map(f64::from), 1.0, f64::MAX)?;
        within("value", self.value, 0.0, f64::MAX)?;
        for (name, mark) in &self.dimensions {
            within("dimensions", Some(*mark), 0.0, 100.0)
                .map_err(|refusal| refusal.about(format_args!("{name:?}")))?;
        }
        let execution = self.kind == ReceiptType::Execution;
        require!(
            execution == self.world.is_some(),
            DocumentInvalid,
            "`world` belongs on execution receipts, and only there"
        );
        require!(
            !execution || self.category == Name::EXECUTION,
            DocumentInvalid,
            "an execution receipt's category is execution"
        );
        Ok(())
    }
}

keywords! {
    /// Where a receipt is in its life. Only `voided` takes it out of a score.
    exact ReceiptState {
        /// In its challenge window.
        Pending = "pending",
        /// Challenged by its subject, and waiting for an admin.
        Disputed = "disputed",
        /// Past challenge.
        Finalized = "finalized",
        /// Finalized, and under a checkpoint that a witness has cosigned.
        Anchored = "anchored",
        /// Finalized, and held by a mirror.
        Replicated = "replicated",
        /// Withdrawn.
        Voided = "voided",
    }
}

/// A dispute by the subject, a ruling by an admin, or a voiding by an admin or the issuer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiptChange {
    /// The receipt's index in the log.
    pub receipt: u64,
    /// The receipt's subject.
    pub subject: Did,
    /// `disputed`, `finalized` or `voided`.
    pub state: ReceiptState,
    /// Why, for people.
    pub note: String,
}

impl Body for ReceiptChange {
    const SCHEMA: &str = "trustmesh.receipt-change.v1";
    const MAX_BYTES: usize = 4096;

    fn validate(&self, _: &Header) -> Result<()> {
        use ReceiptState::{Disputed, Finalized, Voided};
        let state = self.state;
        require!(
            matches!(state, Disputed | Finalized | Voided),
            DocumentInvalid,
            "nobody can make a receipt {state}"
        );
        Ok(())
    }
}
