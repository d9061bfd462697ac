//! A log in memory, with a few worlds and issuers.

use trustmesh_protocol::{
    Body, Did, Duration, Key, Logged, Name, Score, Signed, Timestamp,
    documents::{
        Genesis, Outcome, Policy, Receipt, ReceiptChange, ReceiptState, ReceiptType, Registration, Stage,
        WorldApproval, WorldRecord,
    },
};
use trustmesh_rules::{Scores, scores::Window, trust::Trust};

pub const MESH: &str = "mesh.example";
/// Noon on 2027-03-01.
pub const NOW: Timestamp = Timestamp::from_millis(1_803_902_400_000);
/// The stages of the worlds `w0`, `w1` and `w2`, whose keys are `key(0)` to `key(2)`.
pub const STAGES: [Stage; 3] = [Stage::New, Stage::Provisional, Stage::Established];

pub fn key(number: usize) -> Key {
    Key::from_seed([number as u8; 32])
}

pub fn agent() -> Did {
    key(100).did()
}

/// The admin, who is also every service and every operator.
pub fn admin() -> Key {
    key(200)
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// A policy for `w0`, in which `AGENT` and `OTHER` stand for two keys.
pub fn policy(toml: &str) -> Policy {
    let toml =
        toml.replace("AGENT", &format!("'{}'", agent())).replace("OTHER", &format!("'{}'", key(101).did()));
    Policy::from_toml(format!("world = 'w0'\n{toml}").as_bytes()).unwrap()
}

pub fn receipt(category: &str, score: f64) -> Receipt {
    Receipt::new(ReceiptType::WorldAttestation, agent(), name(category), Outcome::Success, score)
}

/// An execution receipt for an act in a world.
pub fn act(world: usize, score: f64) -> Receipt {
    Receipt {
        kind: ReceiptType::Execution,
        world: Some(name(&format!("w{world}"))),
        ..receipt("execution", score)
    }
}

pub fn window(span: Duration) -> Window {
    Window { span, issuers: None, categories: None, without_waiting: false }
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Logged>,
    pub scores: Scores,
}

impl Log {
    pub fn new() -> Self {
        let (mut log, long_ago) = (Self::default(), Duration::days(400));
        let genesis = Genesis { admin: admin().did(), services: [(name("admission"), admin().did())].into() };
        log.add(&key(201), long_ago, genesis);
        for (number, stage) in STAGES.into_iter().enumerate() {
            let (world, world_key) = (name(&format!("w{number}")), key(number).did());
            let endpoint = "https://world.example".to_owned();
            let record = WorldRecord::new(world.clone(), name("trade"), endpoint, admin().did(), world_key);
            let record = Signed::sign(&key(number), NOW - long_ago, "record", MESH, record).unwrap();
            log.add(&admin(), long_ago, Registration { record });
            log.add(&admin(), long_ago, WorldApproval { world, world_key, version: 1, stage });
        }
        log
    }

    pub fn size(&self) -> u64 {
        self.entries.len() as u64
    }

    /// Logs a document that was signed `age` before [`NOW`], and gives its index.
    pub fn add(&mut self, signer: &Key, age: Duration, body: impl Body) -> u64 {
        self.add_as(&format!("entry-{}", self.size()), signer, age, body)
    }

    pub fn add_as(&mut self, id: &str, signer: &Key, age: Duration, body: impl Body) -> u64 {
        let signed = Signed::sign(signer, NOW - age, id, MESH, body).unwrap();
        let logged = Logged::from_ledger(self.size(), NOW - age, signed.bytes()).unwrap();
        self.scores.apply(&logged);
        self.entries.push(logged);
        self.size() - 1
    }

    /// Logs what the admin signs now.
    pub fn submit(&mut self, body: impl Body) -> u64 {
        self.add(&admin(), Duration::default(), body)
    }

    /// Logs a receipt that counts as a world's.
    pub fn issue(&mut self, world: usize, age: Duration, receipt: Receipt) -> u64 {
        self.add(&if receipt.world.is_some() { admin() } else { key(world) }, age, receipt)
    }

    pub fn void(&mut self, receipt: u64) {
        self.submit(ReceiptChange {
            receipt,
            subject: agent(),
            state: ReceiptState::Voided,
            note: String::new(),
        });
    }

    pub fn reputation(&self, category: &str) -> Option<f64> {
        self.scores.reputation(&agent(), &name(category), &[], NOW).score().map(Score::into)
    }

    pub fn trust(&self, span: Duration) -> Option<Trust<Did>> {
        self.scores.trust(&agent(), &window(span), NOW)
    }
}
