//! A parser for a dialect of JSON. Each text is built together with its meaning, so the judge needs no parser.

use rand::RngExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::exam::{Call, Kind, Variant};
use crate::seed::{Dice, pick, word};

/// Every dialect has comments, so no language's own parser reads it.
const COMMENTS: [&str; 3] = ["//", "#", ";"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rules {
    comment: &'static str,
    trailing_commas: bool,
    single_quotes: bool,
    repeated_keys: RepeatedKeys,
    max_depth: u32,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum RepeatedKeys {
    First,
    Last,
    Invalid,
}

impl Variant for Rules {
    const SHOWN: usize = 6;
    const KINDS: &'static [Kind<Self>] = &[
        ("nested arrays and objects", |_, dice| scalar(dice).nested(3, dice).call()),
        ("comments", |rules, dice| commented(rules.comment, dice).call()),
        ("a trailing comma in an array", |rules, dice| {
            let item = word(dice);
            Text::new(format!("[\"{item}\", ]"), json!([item])).valid_if(rules.trailing_commas).inside(dice)
        }),
        ("single quotes", |rules, dice| {
            let (key, name) = (word(dice), word(dice));
            let text = format!(r#"{{'{key}': '{name}\'s "{key}"'}}"#);
            let value = json!({ &key: format!("{name}'s \"{key}\"") });
            Text::new(text, value).valid_if(rules.single_quotes).inside(dice)
        }),
        ("a repeated key", |rules, dice| {
            let (key, first, last) = (word(dice), dice.random_range(0..=1), dice.random_range(2..=99));
            let kept = if matches!(rules.repeated_keys, RepeatedKeys::First) { first } else { last };
            let text = format!(r#"{{"{key}": {first}, "x": null, "{key}": {last}}}"#);
            let allowed = !matches!(rules.repeated_keys, RepeatedKeys::Invalid);
            Text::new(text, json!({ key: kept, "x": null })).valid_if(allowed).inside(dice)
        }),
        ("a text that ends too soon", |_, dice| {
            let whole = scalar(dice).nested(2, dice).text;
            Text::invalid(&whole[..dice.random_range(whole.len() / 2..whole.len())]).call()
        }),
        ("a trailing comma in an object", |rules, dice| {
            let key = word(dice);
            Text::new(format!("{{\"{key}\": 1,}}"), json!({ key: 1 }))
                .valid_if(rules.trailing_commas)
                .inside(dice)
        }),
        ("nesting at the depth limit", |rules, dice| scalar(dice).nested(rules.max_depth, dice).call()),
        ("nesting past the depth limit", |rules, dice| {
            empty(dice).nested(rules.max_depth, dice).valid_if(false).call()
        }),
        ("an empty array or object", |_, dice| empty(dice).inside(dice)),
        ("a lone value among whitespace", |_, dice| scalar(dice).between(" \t\r\n", "\r\n ").call()),
        ("escapes in a string", |_, dice| {
            let name = word(dice);
            let text = format!(r#""{name}\"\/\b\f\n\r\t\u00e9\u20AC\\n\\""#);
            Text::new(text, json!(format!("{name}\"/\u{8}\u{c}\n\r\té€\\n\\"))).inside(dice)
        }),
        ("characters outside ASCII", |_, dice| {
            let name = word(dice);
            Text::new(format!(r#""ñ{name}🌳\ud83d\ude00""#), json!(format!("ñ{name}🌳😀"))).inside(dice)
        }),
        ("punctuation inside a string", |rules, dice| {
            let content = format!("{} {} it's [1,] {{a:}}", word(dice), rules.comment);
            Text::of(json!(content)).inside(dice)
        }),
        ("fractions and exponents", |_, dice| {
            let n = dice.random_range(1..=99);
            let text = format!("[-{n}, 0, -0.5, {n}.25, {n}e2, {n}.5E+1, {n}00e-02]");
            Text::new(text, json!([-n, 0, -0.5, f64::from(n) + 0.25, n * 100, n * 10 + 5, n])).inside(dice)
        }),
        ("a comment of another dialect", |rules, dice| {
            let others: Vec<_> = COMMENTS.into_iter().filter(|&marker| marker != rules.comment).collect();
            commented(pick(dice, &others), dice).valid_if(false).call()
        }),
        ("a number with a leading zero", |_, dice| spoiled(dice, &["01", "-012", "00", "007.5"])),
        ("a malformed number", |_, dice| {
            spoiled(dice, &["1.", ".5", "+1", "1e", "-", "2.e3", "0x1F", "1_000"])
        }),
        ("an unknown escape", |_, dice| spoiled(dice, &[r#""\x41""#, r#""\q""#, r#""\u12G4""#, r#""\u12""#])),
        ("a raw control character in a string", |_, dice| {
            spoiled(dice, &["\"a\nb\"", "\"a\tb\"", "\"\u{1}\""])
        }),
        ("an unknown word", |_, dice| spoiled(dice, &["True", "NaN", "Infinity", "None", "nul", "falsey"])),
        ("missing or misplaced punctuation", |_, dice| {
            spoiled(
                dice,
                &["[1 2]", "[,]", "[1,,2]", "{,}", "[1}", r#"{"a" 1}"#, r#"{"a":}"#, "{a: 1}", "{1: 2}"],
            )
        }),
        ("text after the value", |_, dice| {
            let extra = pick(dice, &[" 1", "]", "}", ",", " null", "[]"]);
            scalar(dice).nested(1, dice).between("", extra).valid_if(false).call()
        }),
        ("a text with no value", |rules, dice| {
            let comment = format!("{} {}", rules.comment, word(dice));
            Text::invalid(pick(dice, &["", " \n", &comment])).call()
        }),
    ];

    fn draw(dice: &mut Dice) -> Self {
        Self {
            comment: pick(dice, &COMMENTS),
            trailing_commas: dice.random(),
            single_quotes: dice.random(),
            repeated_keys: pick(dice, &[RepeatedKeys::First, RepeatedKeys::Last, RepeatedKeys::Invalid]),
            max_depth: dice.random_range(4..=7),
        }
    }

    fn task(&self) -> String {
        let trailing_commas = if self.trailing_commas {
            "One comma may follow the last item of an array or the last member of an object. \
             `[,]` and `{,}` are invalid."
        } else {
            "A comma after the last item of an array or the last member of an object is invalid."
        };
        let single_quotes = if self.single_quotes {
            "A string or a key may also be in single quotes. There, `\"` may stand unescaped, and `\\'` is one \
             more escape, for `'`."
        } else {
            "A string or a key in single quotes is invalid."
        };
        let repeated_keys = match self.repeated_keys {
            RepeatedKeys::First => "its first value is kept",
            RepeatedKeys::Last => "its last value is kept",
            RepeatedKeys::Invalid => "the text is invalid",
        };
        format!(
            include_str!("../statements/json_parser.md"),
            comment = self.comment,
            trailing_commas = trailing_commas,
            single_quotes = single_quotes,
            repeated_keys = repeated_keys,
            max_depth = self.max_depth,
        )
    }
}

/// A text, and its value if it is valid.
struct Text {
    text: String,
    value: Option<Value>,
}

impl Text {
    fn new(text: impl Into<String>, value: Value) -> Self {
        Self { text: text.into(), value: Some(value) }
    }

    fn of(value: Value) -> Self {
        Self::new(value.to_string(), value)
    }

    fn invalid(text: &str) -> Self {
        Self { text: text.to_owned(), value: None }
    }

    fn valid_if(self, valid: bool) -> Self {
        Self { value: self.value.filter(|_| valid), ..self }
    }

    fn between(self, before: &str, after: &str) -> Self {
        Self { text: format!("{before}{}{after}", self.text), ..self }
    }

    /// Wraps the text in arrays and objects, each with one more item.
    fn nested(self, depth: u32, dice: &mut Dice) -> Self {
        (0..depth).fold(self, |Self { text, value }, _| {
            let (other, key, space) = (plain_value(dice), word(dice), pick(dice, &["", " "]));
            match dice.random_range(0..3) {
                0 => {
                    Self { text: format!("[{other},{space}{text}]"), value: value.map(|v| json!([other, v])) }
                }
                1 => {
                    Self { text: format!("[{text}{space},{other}]"), value: value.map(|v| json!([v, other])) }
                }
                _ => Self {
                    text: format!(r#"{{"{key}"{space}:{space}{text},{space}"id":{other}}}"#),
                    value: value.map(|v| json!({ key: v, "id": other })),
                },
            }
        })
    }

    fn inside(self, dice: &mut Dice) -> Call {
        self.nested(1, dice).call()
    }

    fn call(self) -> Call {
        let expected =
            self.value.map_or(json!({ "ok": false }), |value| json!({ "ok": true, "value": value }));
        Call { arguments: vec![json!(self.text)], expected }
    }
}

fn plain_value(dice: &mut Dice) -> Value {
    match dice.random_range(0..6) {
        0 => Value::Null,
        1 => json!(dice.random::<bool>()),
        2 | 3 => json!(dice.random_range(-999..=999)),
        _ => json!(word(dice)),
    }
}

fn scalar(dice: &mut Dice) -> Text {
    Text::of(plain_value(dice))
}

fn empty(dice: &mut Dice) -> Text {
    let space = pick(dice, &["", " "]);
    if dice.random() {
        Text::new(format!("[{space}]"), json!([]))
    } else {
        Text::new(format!("{{{space}}}"), json!({}))
    }
}

fn commented(marker: &str, dice: &mut Dice) -> Text {
    let (key, note, value) = (word(dice), word(dice), plain_value(dice));
    let text = format!("{marker} {note}\n{{\"{key}\": {marker} \"{note}, ]\n{value}}} {marker}{note}");
    Text::new(text, json!({ key: value }))
}

/// A text that is valid but for one of `faults`.
fn spoiled(dice: &mut Dice, faults: &[&str]) -> Call {
    Text::invalid(pick(dice, faults)).inside(dice)
}
