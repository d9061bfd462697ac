//! A search of a sorted list. A formula gives its items, so it can be too long for any scan.

use std::ops::RangeInclusive;

use rand::RngExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::exam::{Call, Kind, Variant};
use crate::seed::{Dice, pick};

const SHORT: RangeInclusive<i64> = 12..=30;

#[derive(Serialize)]
pub(crate) struct Rules {
    descending: bool,
    occurrence: Occurrence,
    absent: Absent,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Occurrence {
    First,
    Last,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Absent {
    MinusOne,
    Null,
    InsertionPoint,
}

/// Every rise is even and at least 2, so an item's neighbours in value are never in the list.
struct List {
    start: i64,
    steps: Vec<(i64, i64)>,
    length: i64,
}

impl List {
    fn draw(dice: &mut Dice, length: RangeInclusive<i64>, run: RangeInclusive<i64>) -> Self {
        let steps = (0..2).map(|_| (dice.random_range(run.clone()), 2 * dice.random_range(1..=5))).collect();
        Self { start: dice.random_range(-99..=99), steps, length: dice.random_range(length) }
    }
}

impl Variant for Rules {
    const SHOWN: usize = 3;
    /// A bound that is off by one spoils only some searches, so it takes more of them to catch it every time.
    const DEALT: usize = 16;
    const KINDS: &'static [Kind<Self>] = &[
        ("a short list with repeats", |rules, dice| rules.anywhere(List::draw(dice, SHORT, 3..=6), 0, dice)),
        ("a target that is not in the list", |rules, dice| {
            rules.anywhere(List::draw(dice, SHORT, 2..=4), 1, dice)
        }),
        ("a list without repeats", |rules, dice| rules.anywhere(List::draw(dice, SHORT, 1..=1), 0, dice)),
        ("a long run of equal items", |rules, dice| {
            rules.anywhere(List::draw(dice, 1_000_000..=9_000_000, 10_000..=90_000), 0, dice)
        }),
        ("a list of billions of items", |rules, dice| {
            let list = List::draw(dice, 100_000_000_000..=1_000_000_000_000, 1..=9);
            let (index, beyond) = (dice.random_range(list.length / 4..list.length), dice.random_range(0..=1));
            rules.call(list, index, beyond)
        }),
        ("the first item", |rules, dice| rules.call(List::draw(dice, SHORT, 1..=1), 0, 0)),
        ("a target before the first item", |rules, dice| rules.call(List::draw(dice, SHORT, 1..=3), 0, -1)),
        ("the last item", |rules, dice| {
            let list = List::draw(dice, SHORT, 1..=1);
            let last = list.length - 1;
            rules.call(list, last, 0)
        }),
        ("a target after the last item", |rules, dice| {
            // The formula does reach this target, but only at an index past the end.
            let list = List::draw(dice, SHORT, 1..=1);
            let end = list.length;
            rules.call(list, end, 0)
        }),
        ("a list of one item", |rules, dice| rules.call(List::draw(dice, 1..=1, 1..=3), 0, 0)),
        ("an empty list", |rules, dice| rules.call(List::draw(dice, 0..=0, 1..=3), 0, 0)),
    ];

    fn draw(dice: &mut Dice) -> Self {
        Self {
            descending: dice.random(),
            occurrence: pick(dice, &[Occurrence::First, Occurrence::Last]),
            absent: pick(dice, &[Absent::MinusOne, Absent::Null, Absent::InsertionPoint]),
        }
    }

    fn task(&self) -> String {
        let (sign, order, before) =
            if self.descending { ("-", "descending", "greater") } else { ("+", "ascending", "less") };
        let occurrence = match self.occurrence {
            Occurrence::First => "lowest",
            Occurrence::Last => "highest",
        };
        let absent = match self.absent {
            Absent::MinusOne => "`-1`".to_owned(),
            Absent::Null => "`null` (`None` in Python)".to_owned(),
            Absent::InsertionPoint => {
                format!("`-1 - n`, where `n` is the number of items {before} than `target`")
            }
        };
        format!(
            include_str!("../statements/binary_search.md"),
            sign = sign,
            order = order,
            occurrence = occurrence,
            absent = absent,
        )
    }
}

impl Rules {
    fn anywhere(&self, list: List, beyond: i64, dice: &mut Dice) -> Call {
        let index = dice.random_range(0..list.length);
        self.call(list, index, beyond)
    }

    /// Asks for the item at `index`, moved by `beyond` in the direction that the list runs.
    fn call(&self, list: List, index: i64, beyond: i64) -> Call {
        let height = |index: i64| list.steps.iter().map(|(run, rise)| index / run * rise).sum::<i64>();
        let wanted = height(index) + beyond;
        let first = partition_point(list.length, |index| height(index) < wanted);
        let end = partition_point(list.length, |index| height(index) <= wanted);

        let expected = match (first < end, self.occurrence, self.absent) {
            (true, Occurrence::First, _) => json!(first),
            (true, Occurrence::Last, _) => json!(end - 1),
            (false, _, Absent::MinusOne) => json!(-1),
            (false, _, Absent::Null) => Value::Null,
            (false, _, Absent::InsertionPoint) => json!(-1 - first),
        };
        let target = if self.descending { list.start - wanted } else { list.start + wanted };
        Call {
            arguments: vec![json!(list.start), json!(list.steps), json!(list.length), json!(target)],
            expected,
        }
    }
}

/// The first index below `length` that is not `before`, or else `length`.
fn partition_point(length: i64, before: impl Fn(i64) -> bool) -> i64 {
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low.midpoint(high);
        if before(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
