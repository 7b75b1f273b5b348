//! Buckets of gradients are averaged on one stream while another computes.

use rccl::hip::{Buffer, Event, Stream};
use rccl::{Communicator, ReduceOp, Result};

use crate::harness::Outcome;
use crate::rccl::world::{capture, shared};
use crate::support::{Kernels, PATIENCE, assert_same, hold};

const BUCKET: usize = 64;

struct Trainer {
    comm: Communicator,
    kernels: Kernels,
    compute: Stream,
    communication: Stream,
    /// The step's number, in each element. It is on the device so that a graph can advance it.
    step: Buffer<f32>,
    gradients: Buffer<f32>,
    weights: Buffer<f32>,
    averaged: Vec<Event>,
}

impl Trainer {
    fn new() -> Outcome<Self> {
        let (comm, compute) = shared()?;
        Ok(Self {
            kernels: Kernels::load(comm.device())?,
            communication: comm.device().stream()?,
            step: compute.alloc_zeroed(BUCKET)?,
            gradients: compute.alloc(4 * BUCKET)?,
            weights: compute.alloc_zeroed(4 * BUCKET)?,
            averaged: Vec::new(),
            comm,
            compute,
        })
    }

    fn backward(&mut self) -> Result<()> {
        let buckets = self.gradients.chunks(BUCKET)?;
        buckets.iter().enumerate().try_for_each(|(index, bucket)| self.hook(index, bucket))
    }

    fn hook(&mut self, index: usize, bucket: &Buffer<f32>) -> Result<()> {
        let scale = self.comm.rank() as f32 + 1.0;
        let terms = [(scale, &self.step), (0.0, &self.step)];
        self.kernels.combine(&self.compute, bucket, terms, (index as f32 + 1.0) * scale)?;
        self.communication.wait_stream(&self.compute)?;
        self.comm.all_reduce_in_place(&self.communication, bucket, ReduceOp::Avg)?;
        self.averaged.push(self.communication.record_event()?);
        Ok(())
    }

    fn update(&mut self) -> Result<()> {
        self.averaged.drain(..).try_for_each(|event| self.compute.wait(&event))?;
        let Self { kernels, compute, step, gradients, weights, .. } = &*self;
        kernels.combine(compute, weights, [(1.0, weights), (-0.125, gradients)], 0.0)?;
        kernels.combine(compute, step, [(1.0, step), (0.0, step)], 1.0)
    }

    fn check(&self) -> Outcome {
        let expected = [-10.3125, -12.1875, -14.0625, -15.9375].map(|weight| [weight; BUCKET]);
        assert_same(&self.compute.download(&self.weights)?, expected.as_flattened());
        Ok(())
    }
}

pub fn gradients_overlap_with_compute() -> Outcome {
    let mut trainer = Trainer::new()?;
    for t in 0..10 {
        // In one step no collective can run, and every bucket must be filled all the same.
        let held = if t == 5 {
            trainer.compute.synchronize()?;
            Some(hold(&trainer.communication)?)
        } else {
            None
        };
        trainer.backward()?;
        if let Some(_held) = held {
            trainer.compute.synchronize_timeout(PATIENCE)?;
            assert!(!trainer.averaged[0].query()?);
        }
        trainer.update()?;
    }
    trainer.check()
}

pub fn gradients_overlap_in_a_graph() -> Outcome {
    let mut trainer = Trainer::new()?;
    let stream = trainer.compute.clone();
    let exec = capture(&stream, || trainer.backward().and_then(|()| trainer.update()))?;
    for _ in 0..10 {
        stream.launch_graph(&exec)?;
    }
    trainer.check()
}
