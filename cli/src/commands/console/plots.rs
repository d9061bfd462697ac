//! Plots, as inline SVG. Positions are percentages, so that a plot fits any width and its text keeps its size.

use maud::{Markup, html};
use trustmesh_api::ledger::Period;
use trustmesh_protocol::{Duration, Score, Timestamp};

use super::parts::{self, Tone, grouped};

/// The kinds of verdict, from the foot of a column up.
const VERDICTS: [(&str, Tone); 4] = [
    ("denied", Tone::Bad),
    ("let through in shadow mode", Tone::Shadow),
    ("sent for approval", Tone::Waiting),
    ("allowed", Tone::Good),
];

fn percent(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

/// A bar that fills a share of its cell.
pub fn share(share: f64, tone: Tone) -> Markup {
    html! {
        svg.meter aria-hidden="true" {
            rect class=(tone.class()) y="5" height="6" rx="3" width=(percent(share.max(0.02))) {}
        }
    }
}

/// A score on a track from 0 to 1, with a mark for each score that it is held against.
pub fn meter(score: Option<Score>, marks: impl IntoIterator<Item = Score>, tone: Tone) -> Markup {
    html! {
        svg.meter aria-hidden="true" {
            rect.track y="5" height="6" rx="3" width="100%" {}
            @if let Some(score) = score {
                rect class=(tone.class()) y="5" height="6" rx="3" width=(percent(score.into())) {}
            }
            @for mark in marks {
                @let x = percent(mark.into());
                line.mark x1=(x) x2=(x) y1="1" y2="15" {}
            }
        }
    }
}

/// A column for each period, which leads to the decisions up to its end.
pub fn verdicts(periods: &[Period], length: Duration) -> Markup {
    let counts = |it: &Period| [it.denied, it.shadowed, it.pending, it.allowed];
    let top = round_up(periods.iter().map(|it| counts(it).iter().sum::<u64>()).max().unwrap_or(0));
    let (width, start) = (1.0 / periods.len() as f64, |it: &Period| Timestamp::from_millis(it.start));
    let from = periods.first().map(start).unwrap_or_default();
    let column = |nth: usize, period: &Period| {
        let last_minute = start(period) + length - Duration::minutes(1);
        let outcome = if period.denied > 0 { "denied" } else { "" };
        let address = parts::address("decisions", &[("outcome", outcome), ("at", &last_minute.to_string())]);
        let counts = counts(period);
        html! {
            // The form under the plot leads to the same pages, without a stop of the Tab key at each column.
            a href=(address) tabindex="-1" {
                title {
                    (parts::date(start(period))) " " (minute(start(period)))
                    @for (count, (name, _)) in counts.iter().zip(VERDICTS) { "\n" (grouped(*count)) " " (name) }
                }
                rect.hover x=(percent(nth as f64 * width)) width=(percent(width)) height="100%" {}
                @for (kind, (_, tone)) in VERDICTS.iter().enumerate().filter(|(kind, _)| counts[*kind] > 0) {
                    rect class=(tone.class()) x=(percent((nth as f64 + 0.14) * width)) width=(percent(width * 0.72))
                        y=(percent(1.0 - counts[..=kind].iter().sum::<u64>() as f64 / top as f64))
                        height=(percent(counts[kind] as f64 / top as f64)) {}
                }
            }
        }
    };
    html! {
        figure.plot {
            svg role="img" aria-label="Decisions over time, by verdict" {
                (level(0.0, "0")) (level(0.5, &compact(top / 2))) (level(1.0, &compact(top)))
                @for (nth, period) in periods.iter().enumerate() { (column(nth, period)) }
                (time_axis(from, periods.last().map_or(from, |last| start(last) + length)))
            }
            figcaption {
                @for (name, tone) in VERDICTS.iter().rev() { span class={ "key " (tone.class()) } { (name) } }
            }
        }
    }
}

/// Receipts as dots and trust as a line, over named bars. Each series is in order of time.
pub fn trust(
    receipts: &[(Timestamp, f64)],
    trust: &[(Timestamp, Score)],
    bars: &[(&str, Score)],
    now: Timestamp,
) -> Markup {
    // Each label of the axis, which is in thirds, falls on a whole minute.
    let (to, step) = (parts::next_minute(now), Duration::minutes(3).millis());
    let oldest = receipts.first().map_or(now, |(at, _)| *at);
    let from = to - Duration::from_millis(((to - oldest).millis().max(0) / step + 1) * step);
    let x = |at: Timestamp| percent((at - from).millis() as f64 / (to - from).millis() as f64);
    let y = |score: f64| percent(1.0 - score);
    let trust = &trust[trust.partition_point(|(at, _)| *at < from)..];
    html! {
        figure.plot.scores {
            svg role="img" aria-label="Receipts and trust over time, against the bars" {
                (level(0.0, "0")) (level(0.5, "0.5")) (level(1.0, "1"))
                @for (name, bar) in bars {
                    @let height = y((*bar).into());
                    line.bar x2="100%" y1=(height) y2=(height) {}
                    text x="100%" y=(height) dx="8" dy="4" { (name) }
                }
                @for (at, score) in receipts {
                    @let tone = Tone::of(*score >= f64::from(Score::NEUTRAL));
                    circle class=(tone.class()) cx=(x(*at)) cy=(y(*score)) r="3" {
                        title { (score) " at " (parts::clock(*at)) }
                    }
                }
                @for (one, next) in trust.iter().zip(trust.iter().skip(1)) {
                    line.trust x1=(x(one.0)) y1=(y(one.1.into())) x2=(x(next.0)) y2=(y(next.1.into())) {}
                }
                (time_axis(from, to))
            }
            figcaption {
                span.key.line { "trust, as each decision measured it" }
                span.key.good { "receipt" }
                span.key.bad { "negative receipt" }
            }
        }
    }
}

/// A grid line at a share of the plot's height.
fn level(share: f64, label: &str) -> Markup {
    let y = percent(1.0 - share);
    html! {
        line.grid x2="100%" y1=(y) y2=(y) {}
        text x="0" y=(y) dx="-8" dy="4" text-anchor="end" { (label) }
    }
}

fn time_axis(from: Timestamp, to: Timestamp) -> Markup {
    let label = |third: i64| {
        let at = from + Duration::from_millis((to - from).millis() * third / 3);
        if to - from > Duration::days(2) { parts::date(at)[5..].to_owned() } else { minute(at) }
    };
    html! {
        @for (third, anchor) in (0..).zip(["start", "middle", "middle", "end"]) {
            text x=(percent(third as f64 / 3.0)) y="100%" dy="18" text-anchor=(anchor) { (label(third)) }
        }
    }
}

fn minute(time: Timestamp) -> String {
    parts::clock(time).chars().take(5).collect()
}

/// The next number whose half is round too.
fn round_up(count: u64) -> u64 {
    let unit = 10_u64.pow(count.max(10).ilog10() - 1);
    [10, 20, 30, 40, 60, 80].map(|it| it * unit).into_iter().find(|top| *top >= count).unwrap_or(100 * unit)
}

fn compact(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{}k", count as f64 / 1e3),
        _ => format!("{}M", count as f64 / 1e6),
    }
}
