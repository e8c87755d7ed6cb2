//! Registered ranges, grouped into regions that do not overlap. A region has one backing, so that
//! kernels see the same bytes through all of its ranges.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::HostRange;
use super::mirror::Mirror;

pub struct Registration {
    pub range: HostRange,
    /// How often this very range has been registered, less how often unregistered.
    pub count: u64,
}

pub enum Backing {
    /// The devices reach all host memory.
    Direct,
    Mapped {
        _mapping: Box<dyn Send + Sync>,
    },
    Mirrored(Arc<Mirror>),
    /// A thread is waiting for earlier work in order to replace the backing.
    Changing,
}

pub struct Region {
    pub span: Range<usize>,
    /// Oldest first.
    pub members: Vec<Registration>,
    pub backing: Backing,
}

/// By the start of the span.
#[derive(Default)]
pub struct Regions(BTreeMap<usize, Region>);

impl Regions {
    pub fn insert(&mut self, region: Region) {
        self.0.insert(region.span.start, region);
    }

    /// The regions that overlap `span`, highest first.
    pub fn overlapping(&self, span: Range<usize>) -> impl Iterator<Item = &Region> {
        let below_end = self.0.range(..span.end).rev().map(|(_, region)| region);
        below_end.take_while(move |region| region.span.end > span.start)
    }

    pub fn holding(&self, address: usize) -> Option<&Region> {
        self.overlapping(address..address.saturating_add(1)).next()
    }

    pub fn holding_mut(&mut self, address: usize) -> Option<&mut Region> {
        let (_, region) = self.0.range_mut(..=address).next_back()?;
        region.span.contains(&address).then_some(region)
    }

    pub fn remove_overlapping(&mut self, span: Range<usize>) -> Vec<Region> {
        let starts: Vec<_> = self.overlapping(span).map(|it| it.span.start).collect();
        starts.iter().filter_map(|start| self.0.remove(start)).collect()
    }
}

/// Makes `range` the newest member.
pub fn add_member(members: &mut Vec<Registration>, range: HostRange) {
    let same = members.iter().position(|it| it.range == range);
    let count = same.map_or(0, |at| members.remove(at).count) + 1;
    members.push(Registration { range, count });
}

/// Undoes the newest registration from `start`, preferring one of `bytes`. False if there is none.
pub fn remove_member(members: &mut Vec<Registration>, start: usize, bytes: Option<usize>) -> bool {
    let starts = |it: &Registration| it.range.start == start;
    let exact = members.iter().rposition(|it| starts(it) && Some(it.range.bytes) == bytes);
    let Some(at) = exact.or_else(|| members.iter().rposition(starts)) else {
        return false;
    };
    members[at].count -= 1;
    if members[at].count == 0 {
        members.remove(at);
    }
    true
}

/// Groups members whose spans overlap, keeping their order within each group.
pub fn group(
    members: Vec<Registration>,
    span_of: impl Fn(&HostRange) -> Range<usize>,
) -> Vec<(Range<usize>, Vec<Registration>)> {
    let mut spans: Vec<_> = members.iter().map(|it| span_of(&it.range)).collect();
    spans.sort_by_key(|span| span.start);
    let mut groups: Vec<(Range<usize>, Vec<Registration>)> = Vec::new();
    for span in spans {
        match groups.last_mut() {
            Some((last, _)) if span.start < last.end => last.end = last.end.max(span.end),
            _ => groups.push((span, Vec::new())),
        }
    }
    for member in members {
        let at = groups.partition_point(|(span, _)| span.end <= member.range.start);
        groups[at].1.push(member);
    }
    groups
}
