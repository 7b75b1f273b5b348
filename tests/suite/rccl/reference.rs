//! What each collective must give, worked out on the host.
//!
//! The inputs keep every partial result exact, so the order of a reduction does not matter.

use std::hash::{DefaultHasher, Hash, Hasher};

use rccl::ReduceOp;
use rccl::hip::DType;

use crate::support::numbers::{decode, encode, exact_up_to, is_integer, is_unsigned};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    AllReduce,
    Reduce,
    ReduceScatter,
    Broadcast,
    AllGather,
    AllGatherUneven,
    Gather,
    Scatter,
    AllToAll,
    AllToAllUneven,
    /// Each rank sends to the next.
    Ring,
}

impl Kind {
    pub const REDUCING: [Self; 3] = [Self::AllReduce, Self::Reduce, Self::ReduceScatter];
    pub const MOVING: [Self; 8] = [
        Self::Broadcast,
        Self::AllGather,
        Self::AllGatherUneven,
        Self::Gather,
        Self::Scatter,
        Self::AllToAll,
        Self::AllToAllUneven,
        Self::Ring,
    ];

    pub fn works_in_place(self) -> bool {
        !matches!(self, Self::AllToAll | Self::AllToAllUneven | Self::Ring)
    }
}

/// One call, as all ranks make it.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub kind: Kind,
    pub dtype: DType,
    /// The factor of a pre-multiplied sum is replaced by each rank's own.
    pub op: ReduceOp,
    pub in_place: bool,
    pub count: usize,
    pub root: usize,
    pub size: usize,
    /// Changes the inputs.
    pub seed: usize,
}

impl Call {
    pub fn op_of(&self, rank: usize) -> ReduceOp {
        match self.op {
            ReduceOp::PreMulSum(_) => ReduceOp::PreMulSum(factor(rank)),
            op => op,
        }
    }

    /// The elements that `from` sends to `to` in an uneven form. Some send none.
    pub fn share(&self, from: usize, to: usize) -> usize {
        let to = if self.kind == Kind::AllGatherUneven { 0 } else { to };
        self.count * ((from + 2 * to + 2) % 3)
    }

    /// Where the shorter buffer lies in the longer, in place.
    pub fn offset_in_place(&self, rank: usize) -> usize {
        match self.kind {
            Kind::AllReduce | Kind::Reduce | Kind::Broadcast => 0,
            Kind::AllGatherUneven => (0..rank).map(|from| self.share(from, rank)).sum(),
            _ => rank * self.count,
        }
    }

    /// `None` if this rank needs none.
    pub fn input(&self, rank: usize) -> Option<Vec<f64>> {
        let len = match self.kind {
            Kind::Broadcast | Kind::Scatter if rank != self.root => return None,
            Kind::ReduceScatter | Kind::Scatter | Kind::AllToAll => self.count * self.size,
            Kind::AllGatherUneven => self.share(rank, rank),
            Kind::AllToAllUneven => (0..self.size).map(|to| self.share(rank, to)).sum(),
            _ => self.count,
        };
        Some((0..len).map(|index| self.value(rank, index)).collect())
    }

    /// `None` if this rank gets none.
    pub fn output(&self, rank: usize) -> Option<Vec<f64>> {
        let part =
            |from, start, len| (start..start + len).map(move |index| self.value(from, index));
        let (ranks, count, own) = (0..self.size, self.count, rank * self.count);
        Some(match self.kind {
            Kind::Reduce | Kind::Gather if rank != self.root => return None,
            Kind::AllReduce | Kind::Reduce => (0..count).map(|index| self.reduced(index)).collect(),
            Kind::ReduceScatter => (own..own + count).map(|index| self.reduced(index)).collect(),
            Kind::Broadcast => part(self.root, 0, count).collect(),
            Kind::Scatter => part(self.root, own, count).collect(),
            Kind::Ring => part((rank + self.size - 1) % self.size, 0, count).collect(),
            Kind::AllGather | Kind::Gather => ranks.flat_map(|from| part(from, 0, count)).collect(),
            Kind::AllToAll => ranks.flat_map(|from| part(from, own, count)).collect(),
            Kind::AllGatherUneven => {
                ranks.flat_map(|from| part(from, 0, self.share(from, rank))).collect()
            }
            Kind::AllToAllUneven => {
                let start = |from| (0..rank).map(|to| self.share(from, to)).sum();
                ranks.flat_map(|from| part(from, start(from), self.share(from, rank))).collect()
            }
        })
    }

    fn reduced(&self, index: usize) -> f64 {
        let values = (0..self.size).map(|rank| self.value(rank, index));
        let result = match self.op {
            ReduceOp::Sum => values.sum(),
            ReduceOp::Prod => values.product(),
            ReduceOp::Min => values.fold(f64::INFINITY, f64::min),
            ReduceOp::Max => values.fold(f64::NEG_INFINITY, f64::max),
            ReduceOp::Avg => values.sum::<f64>() / self.size as f64,
            ReduceOp::PreMulSum(_) => values.enumerate().map(|(rank, x)| factor(rank) * x).sum(),
            other => panic!("no reference for {other}"),
        };
        decode(self.dtype, &encode(self.dtype, &[result]))[0]
    }

    fn value(&self, rank: usize, index: usize) -> f64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, rank, index).hash(&mut hasher);
        let noise = hasher.finish();
        let sign = if is_unsigned(self.dtype) || noise >> 63 == 0 { 1.0 } else { -1.0 };
        let limit = exact_up_to(self.dtype);
        sign * match self.op {
            ReduceOp::Prod if (rank + index) % self.size < 3 => (1 + noise % 2) as f64,
            ReduceOp::Prod => 1.0,
            // The top bit tells an unsigned comparison from a signed one.
            ReduceOp::Min | ReduceOp::Max if is_unsigned(self.dtype) => {
                ((noise % 256) << (8 * self.dtype.size() - 8)) as f64
            }
            ReduceOp::Min | ReduceOp::Max => (noise % (limit + 1)) as f64,
            // Libraries multiply by a rounded 1/size, which only a lone power of two survives.
            ReduceOp::Avg if !is_integer(self.dtype) && !self.size.is_power_of_two() => {
                if rank == index % self.size { f64::from(1 << (noise % 4)) } else { 0.0 }
            }
            _ => (noise % (limit / self.size.max(3) as u64 + 1)) as f64,
        }
    }
}

/// These add up to at most three, or to the number of ranks if that is more.
fn factor(rank: usize) -> f64 {
    [2.0, 1.0, 0.0].get(rank).copied().unwrap_or(1.0)
}
