//! A world's policy: who may join, and who may do what. Its TOML file and its logged form have the same keys.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Body, Did, Duration, Header, Name, Reason, Result, Score, limits, require, text::is_default, toml_file,
};

keywords! {
    /// Whether denials are carried out.
    #[derive(Default)]
    any_case Mode {
        /// They are.
        #[default]
        Enforce = "enforce",
        /// They are only logged, except for suspended agents.
        Shadow = "shadow",
    }
}

keywords! {
    /// What the wallet limit counts by.
    #[derive(Default)]
    any_case GroupBy {
        /// The wallet, which for a token is its owner.
        #[default]
        Wallet = "wallet",
        /// For a token, its registry contract.
        Registry = "registry",
    }
}

keywords! {
    /// What part of a disclosure counts.
    #[derive(Default)]
    any_case DisclosureMode {
        /// All of it if it matches its statement, else nothing.
        #[default]
        Complete = "complete",
        /// As `complete`, and any warning denies the join.
        Strict = "strict",
        /// Each well-signed receipt whose issuer is approved here.
        Signed = "signed",
    }
}

keywords! {
    /// How much harm an action can do, which sets its default bar.
    any_case Severity {
        /// Needs no trust.
        Low = "low",
        /// Needs some recent trust, or a good reputation.
        Medium = "medium",
        /// Needs recent trust from two issuers.
        High = "high",
        /// Needs very recent trust, and a person's approval.
        Critical = "critical",
    }
}

/// The rules of one world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The world's slug.
    pub world: Name,
    /// Whether denials are carried out.
    #[serde(default)]
    pub mode: Mode,
    /// Who may join.
    #[serde(default)]
    pub join: JoinRule,
    /// What agents may do. An action that is not named is denied.
    #[serde(default)]
    pub actions: BTreeMap<String, ActionRule>,
}

/// Who may join.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JoinRule {
    /// The reputation needed in each category.
    #[serde(skip_serializing_if = "is_default")]
    pub min_reputation: BTreeMap<Name, Score>,
    /// Seats for one wallet. If it is set, an agent needs a proven wallet.
    #[serde(skip_serializing_if = "is_default")]
    pub max_agents_per_wallet: Option<u32>,
    /// What that limit counts by.
    #[serde(skip_serializing_if = "is_default")]
    pub group_by: GroupBy,
    /// Seats in all.
    #[serde(skip_serializing_if = "is_default")]
    pub max_agents: Option<u32>,
    /// If it is set, only these may join.
    #[serde(skip_serializing_if = "is_default")]
    pub agents: Option<BTreeSet<Did>>,
    /// What part of a disclosure counts.
    #[serde(skip_serializing_if = "is_default")]
    pub disclosure: DisclosureMode,
}

/// Who may take one action, and on what evidence. What is left out comes from the severity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActionRule {
    /// How much harm it can do.
    pub severity: Severity,
    /// Who holds the authority. `low` and `medium` may leave it out, for every agent that has joined.
    #[serde(skip_serializing_if = "is_default")]
    pub agents: Option<BTreeSet<Did>>,
    /// The range of each limited parameter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: BTreeMap<String, Limit>,
    /// Who may approve it. If there are any, it needs an approval; `critical` must name some.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: BTreeSet<Did>,
    /// The trust needed.
    #[serde(skip_serializing_if = "is_default")]
    pub min_trust: Option<Score>,
    /// How far back evidence counts, at most 24 h.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Duration>,
    /// The receipts needed in the window.
    #[serde(skip_serializing_if = "is_default")]
    pub min_receipts: Option<u32>,
    /// The issuers needed in the window.
    #[serde(skip_serializing_if = "is_default")]
    pub min_issuers: Option<u32>,
    /// No receipt in the window may be below this.
    #[serde(skip_serializing_if = "is_default")]
    pub floor: Option<Score>,
    /// The reputation that stands in for trust; `medium` only.
    #[serde(skip_serializing_if = "is_default")]
    pub or_reputation: Option<Score>,
    /// If it is set, only these issuers' receipts count.
    #[serde(skip_serializing_if = "is_default")]
    pub issuers: Option<BTreeSet<Did>>,
    /// If it is set, only these categories count; else all but `benchmark`.
    #[serde(skip_serializing_if = "is_default")]
    pub categories: Option<BTreeSet<Name>>,
}

/// The range of a parameter, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// The least.
    #[serde(skip_serializing_if = "is_default")]
    pub min: Option<f64>,
    /// The most.
    #[serde(skip_serializing_if = "is_default")]
    pub max: Option<f64>,
}

/// The longest window over which trust is measured.
pub const MAX_WINDOW: Duration = Duration::hours(24);

impl Policy {
    /// Reads a policy file.
    pub fn from_toml(file: &[u8]) -> Result<Self> {
        let policy =
            toml_file::parse::<Self>(file).map_err(|refusal| refusal.because(Reason::PolicyInvalid))?;
        policy.check()?;
        Ok(policy)
    }

    fn check(&self) -> Result<()> {
        for (category, bar) in &self.join.min_reputation {
            check_reputation_bar(*bar)
                .map_err(|refusal| refusal.about(format_args!("join.min_reputation.{category}")))?;
        }
        self.actions.iter().try_for_each(|(name, rule)| {
            let checked = limits::identifier("action", name).and_then(|()| rule.check());
            checked.map_err(|refusal| {
                refusal.because(Reason::PolicyInvalid).about(format_args!("actions.{name:?}"))
            })
        })
    }
}

fn check_reputation_bar(bar: Score) -> Result<()> {
    require!(
        bar > Score::NEUTRAL,
        PolicyInvalid,
        "{bar} must be above 0.5, toward which even a bad record fades"
    );
    Ok(())
}

impl ActionRule {
    fn check(&self) -> Result<()> {
        let severity = self.severity;
        require!(
            severity < Severity::High || self.agents.is_some(),
            PolicyInvalid,
            "a {severity} action names its `agents`"
        );
        require!(
            severity < Severity::Critical || !self.approvers.is_empty(),
            PolicyInvalid,
            "a critical action names its `approvers`"
        );
        let measured =
            (self.window, self.min_receipts, self.min_issuers, self.floor, &self.issuers, &self.categories);
        require!(
            severity > Severity::Low
                || self.min_trust.is_some()
                || measured == (None, None, None, None, &None, &None),
            PolicyInvalid,
            "a low action measures no trust, so its other trust keys would do nothing; set `min_trust` too"
        );
        require!(
            self.window.is_none_or(|window| (Duration::seconds(1)..=MAX_WINDOW).contains(&window)),
            PolicyInvalid,
            "`window` must be from 1s to 24h"
        );
        require!(
            self.or_reputation.is_none() || severity == Severity::Medium,
            PolicyInvalid,
            "`or_reputation` is for medium actions only"
        );
        self.or_reputation.map_or(Ok(()), check_reputation_bar)?;
        for (name, limit) in &self.limits {
            let ends: Vec<_> = limit.min.into_iter().chain(limit.max).collect();
            require!(
                !ends.is_empty() && ends.iter().all(|end| end.is_finite()) && ends.is_sorted(),
                PolicyInvalid,
                "the limit on {name:?} needs a finite `min`, `max` or both, in that order"
            );
        }
        Ok(())
    }
}

impl Body for Policy {
    const SCHEMA: &str = "trustmesh.policy.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        self.check()
    }
}
