//! The paths and contents of a tiled log's files (c2sp.org/tlog-tiles).

use std::{fmt, ops::Range, str::FromStr};

use bytes::Bytes;

use crate::{Refusal, Result, refusal};

/// The path of the latest checkpoint.
pub const CHECKPOINT: &str = "checkpoint";
/// The levels of the tree in one tile.
pub const HEIGHT: u32 = 8;
/// The items in a full tile.
pub const WIDTH: u64 = 1 << HEIGHT;

/// What a tile lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Leaf hashes at level 0, and above that the roots of the full tiles one level down.
    Hashes(u8),
    /// Entries, each after its length in two big-endian bytes.
    Entries,
    /// When each entry was logged, as Unix milliseconds in eight big-endian bytes. C2SP has no such tile.
    Times,
}

impl Kind {
    /// How many such items a log of `size` entries has.
    pub fn count(self, size: u64) -> u64 {
        match self {
            Self::Hashes(level) => size.checked_shr(HEIGHT * u32::from(level)).unwrap_or(0),
            Self::Entries | Self::Times => size,
        }
    }

    /// The tile with this number in a log of `size` entries, unless it would be empty.
    pub fn tile(self, number: u64, size: u64) -> Option<TilePath> {
        let width = self.count(size).checked_sub(number.checked_mul(WIDTH)?)?.min(WIDTH);
        (width > 0).then_some(TilePath { kind: self, number, width })
    }

    /// The tiles that a log has at its `new` size and lacked at its `old` one.
    pub fn tiles_between(self, old: u64, new: u64) -> impl Iterator<Item = TilePath> {
        let grew = self.count(old) < self.count(new);
        (self.count(old) / WIDTH..).map_while(move |number| self.tile(number, new).filter(|_| grew))
    }
}

/// One tile, written like `tile/0/x001/067.p/20`. Its contents never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TilePath {
    /// What it lists.
    pub kind: Kind,
    /// Its place among the tiles of its kind, from 0.
    pub number: u64,
    /// How many items it has, from 1 to [`WIDTH`].
    pub width: u64,
}

impl TilePath {
    /// The positions of its items among those of their kind.
    pub fn items(self) -> Range<u64> {
        let start = self.number.saturating_mul(WIDTH);
        start..start.saturating_add(self.width)
    }

    /// Whether a log of `size` entries has all of its items.
    pub fn is_in(self, size: u64) -> bool {
        self.items().end <= self.kind.count(size)
    }

    fn read(path: &str) -> Option<Self> {
        let (kind, rest) = path.strip_prefix("tile/")?.split_once('/')?;
        let kind = match kind {
            "entries" => Kind::Entries,
            "times" => Kind::Times,
            level => Kind::Hashes(level.parse().ok().filter(|level| *level < 64)?),
        };
        let (number, width) = match rest.split_once(".p/") {
            Some((number, width)) => (number, width.parse().ok().filter(|it| (1..WIDTH).contains(it))?),
            None => (rest, WIDTH),
        };
        Some(Self { kind, number: number.replace(['x', '/'], "").parse().ok()?, width })
    }
}

impl fmt::Display for TilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Hashes(level) => write!(f, "tile/{level}/"),
            Kind::Entries => f.write_str("tile/entries/"),
            Kind::Times => f.write_str("tile/times/"),
        }?;
        for power in (1..=self.number.checked_ilog(1000).unwrap_or(0)).rev() {
            write!(f, "x{:03}/", self.number / 1000_u64.pow(power) % 1000)?;
        }
        write!(f, "{:03}", self.number % 1000)?;
        if self.width < WIDTH { write!(f, ".p/{}", self.width) } else { Ok(()) }
    }
}

/// A tile has one spelling, so that a cache holds it once.
impl FromStr for TilePath {
    type Err = Refusal;

    fn from_str(path: &str) -> Result<Self> {
        Self::read(path).filter(|tile| tile.to_string() == path).ok_or_else(|| {
            refusal!(
                NotFound,
                "{path:?} is not the path of a tile, such as tile/0/000 or tile/0/x001/067.p/20"
            )
        })
    }
}

/// The contents of a tile of [`Kind::Entries`]. No logged document is too long for its two bytes.
pub fn bundle<'a>(entries: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bundle = Vec::new();
    for entry in entries {
        bundle.extend((entry.len() as u16).to_be_bytes());
        bundle.extend_from_slice(entry);
    }
    bundle
}

/// The entries in a bundle. If it is cut short, so is the last of them, whose hash then gives it away.
pub fn unbundle(mut bundle: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        (!bundle.is_empty()).then(|| {
            let prefix = bundle.split_to(bundle.len().min(2));
            let length = prefix[..].try_into().map_or(0, u16::from_be_bytes);
            bundle.split_to(bundle.len().min(length.into()))
        })
    })
}
