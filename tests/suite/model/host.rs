//! What memory should hold, worked out on the host in program order.

use std::fmt;
use std::ops::Range;

/// One allocation. It stays in the model after its handles are gone.
pub struct Block {
    /// `None` where the contents are unspecified.
    pub values: Vec<Option<u32>>,
    pub captured: Option<GraphAllocation>,
    /// If it is host memory, the device that allocated it.
    pub host_home: Option<usize>,
    /// A guard of this pinned memory that was forgotten, and so is open for good.
    pub guard: Option<Guard>,
    /// A doomed stream that wrote to it.
    pub spoiled_by: Option<usize>,
}

/// Where a capture allocated a block.
pub struct GraphAllocation {
    pub plan: usize,
    pub pool: usize,
    pub addresses: Range<usize>,
    pub is_valid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Span {
    pub block: usize,
    pub range: Range<usize>,
}

/// Any piece of work: each output becomes the sum of `addend` and all inputs.
#[derive(Clone, Default)]
pub struct Effect {
    pub inputs: Vec<Span>,
    pub addend: Vec<Option<u32>>,
    pub outputs: Vec<Span>,
}

impl Effect {
    pub fn set(output: &Span, values: &[u32]) -> Self {
        let addend = values.iter().copied().map(Some).collect();
        Self { inputs: Vec::new(), addend, outputs: vec![output.clone()] }
    }

    pub fn add(input: &Span, amount: u32, output: &Span) -> Self {
        Self { inputs: vec![input.clone()], ..Self::set(output, &vec![amount; output.range.len()]) }
    }

    pub fn apply(&self, blocks: &mut [Block]) {
        let mut sums = self.addend.clone();
        for input in &self.inputs {
            for (sum, value) in sums.iter_mut().zip(input.of(blocks)) {
                *sum = sum.zip(*value).map(|(sum, value)| sum.wrapping_add(value));
            }
        }
        for Span { block, range } in &self.outputs {
            blocks[*block].values[range.clone()].copy_from_slice(&sums);
        }
    }
}

impl Span {
    fn of<'a>(&self, blocks: &'a [Block]) -> &'a [Option<u32>] {
        &blocks[self.block].values[self.range.clone()]
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.block == other.block && overlap(&self.range, &other.range)
    }

    #[track_caller]
    pub fn assert_holds(&self, blocks: &[Block], found: &[u32]) {
        assert_eq!(found.len(), self.range.len());
        for (index, (&found, expected)) in found.iter().zip(self.of(blocks)).enumerate() {
            assert_eq!(found, expected.unwrap_or(found), "element {index} of {self}");
        }
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "m{}[{:?}]", self.block, self.range)
    }
}
