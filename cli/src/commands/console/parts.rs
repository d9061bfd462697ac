//! The small pieces that pages share.

use std::fmt::Display;

use maud::{Markup, html};
use trustmesh_protocol::{Duration, Timestamp};

/// What a colour stands for. It always goes with a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Waiting,
    Shadow,
    Plain,
}

impl Tone {
    pub fn of(good: bool) -> Self {
        if good { Self::Good } else { Self::Bad }
    }

    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Waiting => "waiting",
            Self::Shadow => "shadow",
            Self::Plain => "plain",
        }
    }

    pub fn badge(self, word: impl Display) -> Markup {
        html! { span class={ "badge " (self.class()) } { (word) } }
    }

    /// What became of the last thing that the user did.
    pub fn notice(self, text: impl Display) -> Markup {
        html! { p class={ "notice " (self.class()) } role="status" { (text) } }
    }
}

/// One figure with its name.
pub fn tile(name: &str, figure: impl Display, address: Option<&str>) -> Markup {
    let inside = html! { span.label { (name) } " " span.figure { (figure) } };
    html! {
        @if let Some(address) = address { a.tile href=(address) { (inside) } } @else { div.tile { (inside) } }
    }
}

/// Why there is nothing here, and what would change that.
pub fn empty(headline: &str, hint: &str) -> Markup {
    html! { div.empty { strong { (headline) } p { (prose(hint)) } } }
}

/// Our own text, in which backticks mark what is typed.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (nth, run) in text.split('`').enumerate() { @if nth % 2 == 1 { code { (run) } } @else { (run) } }
    }
}

/// An address with a query, from which empty values are left out.
pub fn address(page: &str, query: &[(&str, &str)]) -> String {
    let mut encoded = form_urlencoded::Serializer::new(String::new());
    encoded.extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
    format!("{page}?{}", encoded.finish())
}

/// A whole number, in groups of three.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// The date, such as `2027-01-02`.
pub fn date(time: Timestamp) -> String {
    time.to_string().chars().take(10).collect()
}

/// The time of day, such as `14:02:07`.
pub fn clock(time: Timestamp) -> String {
    time.to_string().chars().skip(11).take(8).collect()
}

/// The time of day, after the date unless that is today's.
pub fn time(time: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(time) { @if date(time) != date(now) { (date(time)) " " } (clock(time)) } }
}

/// The end of the minute that a time is in.
pub fn next_minute(time: Timestamp) -> Timestamp {
    let minute = Duration::minutes(1).millis();
    Timestamp::from_millis((time.millis().div_euclid(minute) + 1) * minute)
}

/// A span in its largest whole unit.
pub fn roughly(span: Duration) -> String {
    match span.millis().max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// A value, or a dash.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("–".to_owned(), |value| value.to_string())
}
