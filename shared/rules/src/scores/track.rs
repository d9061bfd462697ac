//! What one issuer has said about one subject in one category.

use std::{slice, sync::Arc};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use trustmesh_protocol::{Did, Logged, Name, Timestamp, documents::Receipt};

use super::{
    LeftOut, Window,
    list::{self, Run},
    mark::{Kind, Mark},
    record::{Record, Sums, View},
};
use crate::{Directory, trust::SLOTS};

/// An issuer, speaking in one category.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Source {
    pub issuer: Did,
    pub category: Name,
}

/// One copy of each source, which all its tracks share.
#[derive(Debug, Default)]
pub(super) struct Sources(HashSet<Arc<Source>>);

impl Sources {
    pub fn share(&mut self, source: &Source) -> Arc<Source> {
        self.0.get(source).cloned().unwrap_or_else(|| {
            let new = Arc::new(source.clone());
            self.0.insert(new.clone());
            new
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Track {
    pub source: Arc<Source>,
    marks: Marks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Marks {
    None,
    /// The commonest case in a large mesh, in a quarter of a record's room.
    One(Mark),
    /// Shared, so that a snapshot has to keep a copy of only those that change while it is written.
    Many(Arc<Record>),
}

/// Puts a logged receipt among its subject's tracks, which are sorted by source.
pub(super) fn log(
    tracks: &mut Vec<Track>,
    sources: &mut Sources,
    directory: &Directory,
    logged: &Logged,
    receipt: &Receipt,
) {
    let (index, header) = (logged.index, logged.header());
    let source =
        Source { issuer: directory.issuer_of(&header.issuer, receipt), category: receipt.category.clone() };
    let position = tracks.binary_search_by(|track| (*track.source).cmp(&source)).unwrap_or_else(|position| {
        list::insert(tracks, position, Track::new(sources.share(&source)));
        position
    });
    // Admission goes on issuing in a revoked world's name; those receipts never count.
    if directory.issuer(&source.issuer).is_some_and(|issuer| !issuer.discounts(index)) {
        tracks[position].add(Mark::new(index, header.issued_at, receipt));
    } else {
        tracks[position].change(|record, _| record.revoked += 1);
    }
}

impl Track {
    pub fn new(source: Arc<Source>) -> Self {
        Self { source, marks: Marks::None }
    }

    pub fn void(&mut self, index: u64) {
        self.remove(|mark| mark.index == index, |record| &mut record.voided);
    }

    pub fn revoke(&mut self, since: u64) {
        self.remove(|mark| mark.index >= since, |record| &mut record.revoked);
    }

    /// Counts `earlier` as if they had been logged before everything that is here.
    pub fn prepend(&mut self, earlier: Vec<Mark>) {
        self.rebuild(earlier, |_| false);
    }

    /// The sums over the receipts that feed reputation, and how many do not.
    pub fn sums(&self) -> (Sums, LeftOut) {
        let (sums, voided, revoked) = match &self.marks {
            Marks::None => Default::default(),
            Marks::One(mark) => (Sums::default().with(mark), 0, 0),
            Marks::Many(record) => (record.sums(), record.voided, record.revoked),
        };
        let standing: usize = self.lists(View::All).into_iter().map(Run::len).sum();
        (sums, LeftOut { voided, revoked, passed_over: standing as u32 - sums.receipts })
    }

    /// The indexes of the receipts in [`Track::sums`].
    pub fn feeding(&self) -> Vec<u64> {
        let marks = self.lists(View::Reputation).into_iter().flat_map(Run::iter);
        let indexes = marks.filter(|mark| mark.weight() > 0.0).map(|mark| mark.index);
        if self.source.category == Name::BENCHMARK {
            indexes.max().into_iter().collect()
        } else {
            indexes.collect()
        }
    }

    /// The newest live marks in the window, at most a set of slots from each list.
    pub fn recent(&self, window: &Window, now: Timestamp) -> impl Iterator<Item = &Mark> {
        let view = if window.without_waiting { View::TrustWithoutWaiting } else { View::Trust };
        let start = now - window.span;
        self.lists(view).into_iter().flat_map(move |marks| {
            let in_window = marks.iter().rev().take_while(move |mark| mark.at >= start);
            in_window.filter(move |mark| !mark.has_expired(now)).take(SLOTS)
        })
    }

    fn lists(&self, view: View) -> [Run<'_>; 3] {
        match &self.marks {
            Marks::Many(record) => record.lists(view),
            Marks::One(mark) if (mark.kind(), view) != (Kind::Wait, View::TrustWithoutWaiting) => {
                [Run::of(slice::from_ref(mark)), Run::default(), Run::default()]
            }
            _ => Default::default(),
        }
    }

    fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.lists(View::All).into_iter().flat_map(Run::iter)
    }

    fn add(&mut self, mark: Mark) {
        match self.marks {
            Marks::None => self.marks = Marks::One(mark),
            _ => self.change(|record, category| record.add(mark, category)),
        }
    }

    /// Changes the record, which is made first if there is none.
    fn change(&mut self, change: impl FnOnce(&mut Record, &Name)) {
        let category = &self.source.category;
        if let Marks::Many(record) = &mut self.marks {
            return change(Arc::make_mut(record), category);
        }
        let mut record = Record::default();
        self.marks().for_each(|mark| record.add(*mark, category));
        change(&mut record, category);
        self.marks = Marks::Many(record.into());
    }

    fn remove(&mut self, gone: impl Fn(&Mark) -> bool, counter: fn(&mut Record) -> &mut u32) {
        let count = self.marks().filter(|mark| gone(mark)).count() as u32;
        if count > 0 {
            self.rebuild(Vec::new(), gone);
            self.change(|record, _| *counter(record) += count);
        }
    }

    /// Folds again from nothing. Subtracting would leave rounding errors that a replay would not have.
    fn rebuild(&mut self, earlier: Vec<Mark>, gone: impl Fn(&Mark) -> bool) {
        let mut kept: Vec<_> = self.marks().filter(|mark| !gone(mark)).copied().collect();
        kept.sort_by_key(|mark| mark.index);
        self.change(|record, category| {
            record.clear();
            earlier.into_iter().chain(kept).for_each(|mark| record.add(mark, category));
        });
    }
}
