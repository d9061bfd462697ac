//! Instants and spans, in whole milliseconds.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::SystemTime,
};

use crate::{Refusal, Result, refusal};

/// 0000-01-01T00:00:00Z. An offset can reach before it, where RFC 3339 cannot write the instant in UTC.
const EARLIEST_SECOND: i64 = -62_167_219_200;
/// jiff adds up longer spans than it reads back, and none is of use.
const LONGEST_SPAN: Duration = Duration::days(1_000_000);

/// An instant, written in RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// From milliseconds since the Unix epoch.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the Unix epoch.
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Reads a time as people type it: any ISO 8601 spelling with an offset, or a date, which is midnight UTC.
    pub fn from_typed(text: &str) -> Result<Self> {
        let text = text.trim();
        let instant = text.parse().or_else(|_| format!("{text}T00:00Z").parse::<jiff::Timestamp>());
        instant.map(|instant| Self(instant.as_millisecond())).map_err(|_| {
            refusal!(
                ArgumentInvalid,
                "{text:?} is not a date, or a time with its offset, such as 2027-01-02T09:00:00Z"
            )
        })
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(jiff::Timestamp::try_from(time).unwrap_or_default().as_millisecond())
    }
}

impl FromStr for Timestamp {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        // jiff reads all of ISO 8601, of which RFC 3339 is the part with every separator in place.
        let shaped = match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't', _, _, b':', _, _, b':', _, _, rest @ ..] => {
                matches!(rest, [.., b'Z' | b'z'] | [.., b'+' | b'-', _, _, b':', _, _])
                    && !rest.contains(&b',')
            }
            _ => false,
        };
        let instant =
            text.parse::<jiff::Timestamp>().ok().filter(|it| shaped && it.as_second() >= EARLIEST_SECOND);
        instant.map(|instant| Self(instant.as_millisecond())).ok_or_else(|| {
            refusal!(ArgumentInvalid, "{text:?} is not an RFC 3339 time, such as 2027-01-02T09:00:00Z")
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(instant) => write!(f, "{instant}"),
            Err(_) => f.write_str("never"),
        }
    }
}

serde_as_text_or_raw!(Timestamp);

/// A span of time, written like `300s`, `15m` or `1h 30m`. It may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    /// So many milliseconds.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// So many seconds.
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    /// So many minutes.
    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    /// So many hours.
    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    /// So many days of 24 hours.
    pub const fn days(days: i64) -> Self {
        Self::hours(days * 24)
    }

    /// In milliseconds.
    pub const fn millis(self) -> i64 {
        self.0
    }
}

impl FromStr for Duration {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let span = text.trim().to_ascii_lowercase().parse::<jiff::Span>();
        let span = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let millis = span.ok().and_then(|span| i64::try_from(span.as_millis()).ok());
        millis.filter(|millis| millis.abs() <= LONGEST_SPAN.0).map(Self).ok_or_else(|| {
            refusal!(ArgumentInvalid, "{text:?} is not a span of time, such as 300s, 15m, 1h or 7d")
        })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::from_millis(self.0))
    }
}

serde_as_text_or_raw!(Duration);

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}
