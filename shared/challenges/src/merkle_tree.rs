//! A Merkle root and an inclusion proof. The trees are small enough for a SHA-256 written in the solution.

use rand::RngExt;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::exam::{Call, Kind, Variant};
use crate::seed::{Dice, pick, word};

type Hash = [u8; 32];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rules {
    leaf_prefix: u8,
    node_prefix: u8,
    odd_node: OddNode,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum OddNode {
    Promote,
    Duplicate,
    PadWithZeros,
}

impl Variant for Rules {
    const SHOWN: usize = 3;
    const KINDS: &'static [Kind<Self>] = &[
        ("a single leaf", |rules, dice| rules.call(leaves(dice, &[1]), 0)),
        ("a full tree", |rules, dice| rules.any_index(leaves(dice, &[2, 4, 8]), dice)),
        ("the proof of an unpaired leaf", |rules, dice| {
            let leaves = leaves(dice, &[3, 5, 7]);
            let last = leaves.len() as i64 - 1;
            rules.call(leaves, last)
        }),
        ("an odd number of leaves", |rules, dice| rules.any_index(leaves(dice, &[5, 9, 11]), dice)),
        ("an unpaired node above the leaves", |rules, dice| {
            rules.any_index(leaves(dice, &[6, 10, 12]), dice)
        }),
        ("repeated leaves", |rules, dice| rules.call(vec![word(dice); 4], dice.random_range(1..4))),
        ("leaves that are empty or not ASCII", |rules, dice| {
            rules.any_index(vec![word(dice) + "é", String::new(), word(dice) + "木", word(dice) + "🌳"], dice)
        }),
        ("an index past the end", |rules, dice| rules.call(leaves(dice, &[3]), 3)),
        ("a negative index", |rules, dice| rules.call(leaves(dice, &[2, 3]), -1)),
        ("no leaves", |rules, _| rules.call(Vec::new(), 0)),
    ];

    fn draw(dice: &mut Dice) -> Self {
        // One prefix is not ASCII, so a solution that hashes it as text goes wrong.
        Self {
            leaf_prefix: dice.random_range(0x02..=0x7f),
            node_prefix: dice.random_range(0x80..=0xff),
            odd_node: pick(dice, &[OddNode::Promote, OddNode::Duplicate, OddNode::PadWithZeros]),
        }
    }

    fn task(&self) -> String {
        let (odd_node, odd_step) = match self.odd_node {
            OddNode::Promote => ("moves up to the end of the next level unchanged", "adds no step"),
            OddNode::Duplicate => {
                ("is paired with a copy of itself", "adds a step with its own hash, on the `\"right\"`")
            }
            OddNode::PadWithZeros => (
                "is paired with 32 zero bytes, which take the place of the right hash",
                "adds a step with those zero bytes, on the `\"right\"`",
            ),
        };
        format!(
            include_str!("../statements/merkle_tree.md"),
            leaf_prefix = self.leaf_prefix,
            node_prefix = self.node_prefix,
            odd_node = odd_node,
            odd_step = odd_step,
        )
    }
}

fn leaves(dice: &mut Dice, counts: &[usize]) -> Vec<String> {
    (0..pick(dice, counts)).map(|_| word(dice)).collect()
}

fn hash(prefix: u8, data: &[u8]) -> Hash {
    Sha256::new_with_prefix([prefix]).chain_update(data).finalize().into()
}

impl Rules {
    fn any_index(&self, leaves: Vec<String>, dice: &mut Dice) -> Call {
        let index = dice.random_range(0..leaves.len() as i64);
        self.call(leaves, index)
    }

    fn call(&self, leaves: Vec<String>, index: i64) -> Call {
        let levels = self.levels(&leaves);
        let root = levels.last().map_or_else(|| hex::encode(Sha256::digest([])), |top| hex::encode(top[0]));
        let proof = usize::try_from(index).ok().filter(|&index| index < leaves.len()).map(|index| {
            let below_root = levels.iter().take(levels.len() - 1).enumerate();
            below_root.filter_map(|(height, level)| step(level, index >> height)).collect::<Vec<_>>()
        });
        Call {
            arguments: vec![json!(leaves), json!(index)],
            expected: json!({ "root": root, "proof": proof }),
        }
    }

    /// Every level from the leaves to the root, each with the partner that its odd node gets.
    fn levels(&self, leaves: &[String]) -> Vec<Vec<Hash>> {
        let mut levels = Vec::new();
        let mut level: Vec<_> = leaves.iter().map(|leaf| hash(self.leaf_prefix, leaf.as_bytes())).collect();
        while level.len() > 1 {
            if level.len() % 2 == 1 {
                match self.odd_node {
                    OddNode::Promote => {}
                    OddNode::Duplicate => level.push(level[level.len() - 1]),
                    OddNode::PadWithZeros => level.push([0; 32]),
                }
            }
            let parents = level.chunks(2).map(|pair| match pair {
                [promoted] => *promoted,
                _ => hash(self.node_prefix, pair.as_flattened()),
            });
            let parents = parents.collect();
            levels.push(std::mem::replace(&mut level, parents));
        }
        levels.extend((!level.is_empty()).then_some(level));
        levels
    }
}

fn step(level: &[Hash], position: usize) -> Option<Value> {
    let side = if position.is_multiple_of(2) { "right" } else { "left" };
    level.get(position ^ 1).map(|partner| json!({ "side": side, "hash": hex::encode(partner) }))
}
