//! Words for the multiples of three divisors.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::Serialize;
use serde_json::json;

use crate::exam::{Call, Kind, Variant};
use crate::seed::{Dice, pick};

const DIVISORS: [i64; 7] = [3, 4, 5, 6, 7, 9, 11];
const WORDS: [&str; 10] = ["Fizz", "Buzz", "Bang", "Zap", "Whizz", "Pop", "Clang", "Hum", "Ping", "Boom"];

#[derive(Serialize)]
pub(crate) struct Rules {
    words: Vec<Word>,
    separator: &'static str,
}

#[derive(Serialize)]
struct Word {
    divisor: i64,
    word: &'static str,
}

impl Variant for Rules {
    const SHOWN: usize = 2;
    const KINDS: &'static [Kind<Self>] = &[
        ("small positive numbers", |rules, dice| {
            rules.call(dice.random_range(1..=3), dice.random_range(12..=20))
        }),
        ("a multiple of all three divisors", |rules, dice| {
            let multiple =
                rules.words.iter().map(|word| word.divisor).product::<i64>() * dice.random_range(1..=99);
            rules.call(multiple - 2, multiple + 2)
        }),
        ("a long range", |rules, dice| {
            let first = dice.random_range(100..=9_999);
            rules.call(first, first + 100)
        }),
        ("zero and negative numbers", |rules, dice| {
            rules.call(dice.random_range(-30..=-12), dice.random_range(0..=5))
        }),
        ("a range of one number", |rules, dice| {
            let only = dice.random_range(1..=999);
            rules.call(only, only)
        }),
        ("an empty range", |rules, dice| rules.call(dice.random_range(50..=99), dice.random_range(1..50))),
        ("numbers above 2^32", |rules, dice| {
            let first = dice.random_range(1 << 33..1 << 39);
            rules.call(first, first + 12)
        }),
    ];

    fn draw(dice: &mut Dice) -> Self {
        let words = DIVISORS.sample(dice, 3).zip(WORDS.sample(dice, 3));
        let words = words.map(|(&divisor, &word)| Word { divisor, word }).collect();
        Self { words, separator: pick(dice, &["", "-", "+", " "]) }
    }

    fn task(&self) -> String {
        let rows: Vec<_> =
            self.words.iter().map(|row| format!("| {} | `{}` |", row.divisor, row.word)).collect();
        format!(include_str!("../statements/fizzbuzz.md"), rows = rows.join("\n"), separator = self.separator)
    }
}

impl Rules {
    fn call(&self, first: i64, last: i64) -> Call {
        Call {
            arguments: vec![json!(first), json!(last)],
            expected: (first..=last).map(|n| self.say(n)).collect(),
        }
    }

    fn say(&self, number: i64) -> String {
        let words: Vec<_> =
            self.words.iter().filter(|row| number % row.divisor == 0).map(|row| row.word).collect();
        if words.is_empty() { number.to_string() } else { words.join(self.separator) }
    }
}
