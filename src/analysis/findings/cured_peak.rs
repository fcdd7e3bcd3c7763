//! The peak of allocated bytes that a cure leaves.
//!
//! A saving is never a subtraction, since the peak may move. Without block `a`, this trace's peak falls by 1, not by 4:
//!
//! ```text
//! a, 4 bytes   [=====]
//! b, 2 bytes     [=========]
//! c, 3 bytes             [===]
//! level        4 6       5          at each birth
//! without a    0 2       5
//! ```
//!
//! A level peaks only when a block is born, so it is worked out at those moments alone, which are a third of all.

use super::change::Effect;
use crate::model::Moment;
use crate::replay::History;

const WORD: usize = u64::BITS as usize;

pub struct CuredPeaks<'a> {
    history: &'a History,
    births: Births,
    /// The recorded level at each birth.
    levels: Vec<u64>,
    /// How many of the first births do not count towards a cured peak.
    lead_in: usize,
}

impl<'a> CuredPeaks<'a> {
    /// The moments before `lead_in_end` are left out, unless the recorded peak lies only among them.
    pub fn new(history: &'a History, lead_in_end: Moment) -> Self {
        let births = Births::new(history);
        let mut steps = Steps::new(&births);
        for block in &history.allocations {
            steps.hold(block.born, block.released, block.size);
        }
        let levels: Vec<u64> = steps.into_levels().collect();
        let mut lead_in = births.before(lead_in_end);
        if lead_in > 0 && !levels[lead_in..].contains(&history.peaks.allocated) {
            lead_in = 0;
        }
        Self {
            history,
            births,
            levels,
            lead_in,
        }
    }

    pub fn after(&self, effect: &Effect) -> u64 {
        if effect.is_empty() {
            return self.history.peaks.allocated;
        }
        let mut steps = Steps::new(&self.births);
        effect.each_freed(self.history, |freed| {
            steps.hold(freed.from, freed.until, freed.bytes.wrapping_neg())
        });
        for added in effect.added(self.history) {
            steps.hold(added.from, added.until, added.bytes);
        }
        let cured = steps.into_levels().zip(&self.levels);
        cured
            .map(|(change, level)| level.wrapping_add(change))
            .skip(self.lead_in)
            .max()
            .unwrap_or(0)
    }
}

/// By birth, how much a level differs from that at the birth before. A fall wraps, and the sum wraps back.
struct Steps<'a> {
    births: &'a Births,
    /// A spare entry takes the ends of whatever outlives the last birth.
    steps: Vec<u64>,
}

impl<'a> Steps<'a> {
    fn new(births: &'a Births) -> Self {
        let steps = vec![0; births.before(Moment::NEVER) + 1];
        Self { births, steps }
    }

    #[inline(always)]
    fn hold(&mut self, from: Moment, until: Moment, bytes: u64) {
        let (first, after_last) = (self.births.before(from), self.births.before(until));
        self.steps[first] = self.steps[first].wrapping_add(bytes);
        self.steps[after_last] = self.steps[after_last].wrapping_sub(bytes);
    }

    fn into_levels(mut self) -> impl Iterator<Item = u64> + use<> {
        self.steps.pop();
        let mut level = 0u64;
        self.steps.into_iter().map(move |step| {
            level = level.wrapping_add(step);
            level
        })
    }
}

/// The moments at which some block is born, as one bit for each moment.
struct Births {
    words: Vec<Word>,
    /// The first moment beyond the trace.
    beyond: usize,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u64,
    /// How many bits the words before it have set.
    earlier: u32,
}

impl Births {
    fn new(history: &History) -> Self {
        let beyond = history.end.index() + 1;
        let mut words = vec![Word::default(); beyond / WORD + 1];
        for block in &history.allocations {
            words[block.born.index() / WORD].bits |= 1 << (block.born.index() % WORD);
        }
        let mut earlier = 0;
        for word in &mut words {
            word.earlier = earlier;
            earlier += word.bits.count_ones();
        }
        Self { words, beyond }
    }

    /// How many there are before `moment`.
    #[inline(always)]
    fn before(&self, moment: Moment) -> usize {
        let moment = moment.index().min(self.beyond);
        let word = self.words[moment / WORD];
        (word.earlier + (word.bits & ((1 << (moment % WORD)) - 1)).count_ones()) as usize
    }
}
