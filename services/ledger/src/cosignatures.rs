//! What witnesses and mirrors have signed for, which makes a finalized receipt `anchored` or `replicated`.

use trustmesh_api::ledger::CosignerProgress;
use trustmesh_protocol::{
    Did,
    checkpoint::Checkpoint,
    cosignature::Cosigner,
    documents::{ReceiptState, Role},
    note::Note,
    refusal, require,
};
use trustmesh_runtime::Answer;

use crate::{log::Log, store, tree::Tree};

/// Keeps a cosignature, unless its key has already given one for a larger tree. Gives that key's role.
pub async fn add(log: &Log, caller: Did, cosigner: &Cosigner, note: &str) -> Answer<Role> {
    let (tree, key) = (log.latest_tree().await?, cosigner.did());
    // The signature does not cover the cosigner's name, so a stranger could hand it in under any other.
    require!(
        caller == key || log.with_directory(|it| it.reads_all(&caller)),
        PermissionDenied,
        "only its own key, an admin or an auditor hands in a cosignature"
    );
    let holds = log.with_directory(|it| [Role::Witness, Role::Mirror].map(|role| it.has_role(&key, role)));
    let role = match holds {
        [true, false] => Ok(Role::Witness),
        [false, true] => Ok(Role::Mirror),
        [false, false] => Err(refusal!(
            PermissionDenied,
            "{key} holds neither the role witness nor the role mirror; ask an admin"
        )),
        // The two sign the same bytes, so a witness's word would pass for a copy.
        [true, true] => {
            Err(refusal!(StateConflict, "{key} is both a witness and a mirror; give each a key of its own"))
        }
    }?;
    let checkpoint = Checkpoint::open(note, std::slice::from_ref(&log.log_key))?;
    let note = Note::parse(note)?;
    let line = cosigner.line_in(&note)?;
    require!(note.text.lines().count() == 3, CheckpointInvalid, "this log signs no extension lines");
    log.require_extends(&tree, checkpoint.size, checkpoint.root).await?;
    let keep = "INSERT INTO cosignatures AS kept VALUES ($1, $2, $3, $4) ON CONFLICT (cosigner)
        DO UPDATE SET role = $2, size = $3, line = $4 WHERE kept.size <= $3";
    let keep = sqlx::query(keep).bind(key.as_bytes()).bind(role.as_str());
    keep.bind(store::position(checkpoint.size)).bind(line).execute(&log.pool).await?;
    Ok(role)
}

/// Forgets the cosignatures of entries that the database has lost, before others can take their indexes.
pub async fn forget_lost(log: &Log) -> Answer<()> {
    sqlx::query("DELETE FROM cosignatures WHERE size > (SELECT size FROM head)").execute(&log.pool).await?;
    Ok(())
}

/// How much of a log of `log_size` each witness and mirror has signed for.
pub async fn progress(log: &Log, log_size: u64) -> Answer<Vec<CosignerProgress>> {
    let holders: Vec<(Role, Did)> = log.with_directory(|it| {
        let cosigns = |(role, key): &(Role, Did)| {
            matches!(role, Role::Witness | Role::Mirror) && it.has_role(key, *role)
        };
        it.roles().copied().filter(cosigns).collect()
    });
    let signed = "SELECT size, (SELECT logged_at FROM entries WHERE index = size AND index < $3)
        FROM (SELECT least(coalesce(max(size), 0), $3) AS size FROM cosignatures WHERE cosigner = $1 AND role = $2) AS signed";
    let mut progress = Vec::new();
    for (role, key) in holders {
        let query = sqlx::query_as(signed).bind(*key.as_bytes()).bind(role.as_str()).bind(log_size as i64);
        let (size, behind_since): (i64, Option<i64>) = query.fetch_one(&log.pool).await?;
        progress.push(CosignerProgress {
            key: key.to_string(),
            role: role.to_string(),
            size: size as u64,
            behind_since,
        });
    }
    Ok(progress)
}

/// The cosignatures of the keys that still hold their roles: each one's role, size and line.
#[derive(Debug)]
pub struct Cosignatures(Vec<(Role, u64, String)>);

impl Cosignatures {
    /// Reads them from Postgres, so that every replica gives the same answer.
    pub async fn read(log: &Log) -> Answer<Self> {
        let rows: Vec<(Vec<u8>, String, i64, String)> =
            sqlx::query_as("SELECT cosigner, role, size, line FROM cosignatures ORDER BY cosigner")
                .fetch_all(&log.pool)
                .await?;
        let counted = rows.into_iter().filter_map(|(key, role, size, line)| {
            let (key, role) = (Did::from_bytes(&key).ok()?, role.parse().ok()?);
            log.with_directory(|it| it.has_role(&key, role)).then_some((role, size as u64, line))
        });
        Ok(Self(counted.collect()))
    }

    /// Where the finalized receipt at `index` stands.
    pub fn state_of_finalized(&self, index: u64) -> ReceiptState {
        let covered_by = |wanted| self.0.iter().any(|(role, size, _)| *role == wanted && index < *size);
        if covered_by(Role::Mirror) {
            ReceiptState::Replicated
        } else if covered_by(Role::Witness) {
            ReceiptState::Anchored
        } else {
            ReceiptState::Finalized
        }
    }

    /// The checkpoint of a tree, with the cosignatures of just that tree.
    pub fn on_checkpoint(&self, log: &Log, tree: &Tree) -> String {
        // A reader of notes need not accept more than 16 signatures.
        let lines = self.0.iter().filter(|(_, size, _)| *size == tree.size()).take(15);
        lines.fold(log.checkpoint(tree), |note, (_, _, line)| note + line)
    }
}
