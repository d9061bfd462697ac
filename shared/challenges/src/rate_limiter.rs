//! A token bucket for each client.

use std::collections::HashMap;

use rand::RngExt;
use serde::Serialize;
use serde_json::json;

use crate::exam::{Call, Kind, Variant};
use crate::seed::{Dice, pick, word};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rules {
    capacity: u64,
    initial: u64,
    refill_tokens: u64,
    refill_ms: u64,
    stepped: bool,
    denial_empties: bool,
}

/// A time in milliseconds, a client and a cost.
type Request = (u64, String, u64);

/// The level counts in parts of a token, `refill_ms` to the token, so smooth refills stay whole numbers.
struct Bucket {
    created: u64,
    updated: u64,
    level: u64,
}

impl Variant for Rules {
    const SHOWN: usize = 3;
    const KINDS: &'static [Kind<Self>] = &[
        ("a burst at one instant", |rules, dice| {
            rules.call(script(dice, (0..rules.initial + 2).map(|_| (0, 1))))
        }),
        ("a denial and then a cheaper request", |rules, dice| {
            let gap = dice.random_range(1..rules.refill_ms / 8);
            rules.call(script(dice, [(0, 1), (0, rules.capacity), (gap, 1), (rules.refill_ms, 2)]))
        }),
        ("a few requests from two clients", |rules, dice| rules.call(rules.traffic(dice, 2, 8))),
        ("steady traffic from one client", |rules, dice| rules.call(rules.traffic(dice, 1, 30))),
        ("heavy traffic from several clients", |rules, dice| rules.call(rules.traffic(dice, 4, 50))),
        ("a burst after a long pause", |rules, dice| {
            let pause = rules.refill_ms * 100 + dice.random_range(1..rules.refill_ms);
            rules.call(script(dice, [(0, 1), (pause, rules.capacity), (0, 1), (1, 2)]))
        }),
        ("a retry at the very end of its wait", |rules, dice| {
            let mut requests = script(dice, [(0, rules.initial), (7, rules.capacity - 1)]);
            let (time, client, cost) = requests[1].clone();
            requests.push((time + rules.answers(&requests)[1].unsigned_abs(), client, cost));
            rules.call(requests)
        }),
        ("a cost above the capacity", |rules, dice| {
            let excess = rules.capacity + dice.random_range(1..=3);
            rules.call(script(dice, [(0, excess), (9, 1), (9, excess), (0, 1), (0, rules.capacity)]))
        }),
        ("no requests", |rules, _| rules.call(Vec::new())),
    ];

    fn draw(dice: &mut Dice) -> Self {
        let capacity = dice.random_range(6..=12);
        Self {
            capacity,
            initial: pick(dice, &[capacity, capacity / 2]),
            refill_tokens: dice.random_range(2..=4),
            refill_ms: pick(dice, &[250, 700, 1000, 1300, 2000]),
            stepped: dice.random(),
            denial_empties: dice.random(),
        }
    }

    fn task(&self) -> String {
        let Self { refill_tokens: tokens, refill_ms: ms, .. } = self;
        let refill = if self.stepped {
            format!(
                "It refills in steps: it gains {tokens} tokens at once, exactly {ms} ms after it was created and \
                 every {ms} ms from then on,\n  full or not. A request at the very time of a step sees those tokens."
            )
        } else {
            format!(
                "It refills smoothly: every millisecond adds exactly {tokens}/{ms} of a token, and fractions are \
                 kept.\n  Floating point will round them wrongly, so count in whole units of 1/{ms} of a token."
            )
        };
        let denial = if self.denial_empties {
            "As a penalty, the bucket is emptied to exactly 0"
        } else {
            "The bucket keeps its tokens"
        };
        format!(
            include_str!("../statements/rate_limiter.md"),
            capacity = self.capacity,
            initial = self.initial,
            refill = refill,
            denial = denial,
        )
    }
}

/// One client's requests, each given as the time since the last and a cost.
fn script(dice: &mut Dice, requests: impl IntoIterator<Item = (u64, u64)>) -> Vec<Request> {
    let (mut time, client) = (dice.random_range(1..=9_999), word(dice));
    let request = |(gap, cost)| {
        time += gap;
        (time, client.clone(), cost)
    };
    requests.into_iter().map(request).collect()
}

impl Rules {
    /// Requests that ask for somewhat more than the buckets regain.
    fn traffic(&self, dice: &mut Dice, clients: usize, count: usize) -> Vec<Request> {
        let names: Vec<_> = (0..clients).map(|_| word(dice)).collect();
        let longest_gap = self.refill_ms / clients as u64;
        let mut time = dice.random_range(0..=9_999);
        let request = |_| {
            time += dice.random_range(0..=longest_gap);
            (time, names[dice.random_range(0..clients)].clone(), dice.random_range(1..=5))
        };
        (0..count).map(request).collect()
    }

    fn call(&self, requests: Vec<Request>) -> Call {
        Call { expected: json!(self.answers(&requests)), arguments: vec![json!(requests)] }
    }

    fn answers(&self, requests: &[Request]) -> Vec<i64> {
        let mut buckets = HashMap::new();
        let mut answers = Vec::new();
        for &(time, ref client, cost) in requests {
            let new = Bucket { created: time, updated: time, level: self.initial * self.refill_ms };
            let wait = self.take(buckets.entry(client).or_insert(new), time, cost);
            answers.push(wait.map_or(-1, u64::cast_signed));
        }
        answers
    }

    /// The wait, which is 0 for an allowed request, or `None` if no wait would do.
    fn take(&self, bucket: &mut Bucket, time: u64, cost: u64) -> Option<u64> {
        if cost > self.capacity {
            return None;
        }
        // A smooth refill is a stepped one whose step is a millisecond.
        let step_ms = if self.stepped { self.refill_ms } else { 1 };
        let gain = self.refill_tokens * step_ms;
        let steps = (time - bucket.created) / step_ms;
        bucket.level += gain * (steps - (bucket.updated - bucket.created) / step_ms);
        bucket.level = bucket.level.min(self.capacity * self.refill_ms);
        bucket.updated = time;

        let price = cost * self.refill_ms;
        if bucket.level >= price {
            bucket.level -= price;
            return Some(0);
        }
        if self.denial_empties {
            bucket.level = 0;
        }
        Some(bucket.created + (steps + (price - bucket.level).div_ceil(gain)) * step_ms - time)
    }
}
