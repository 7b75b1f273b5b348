//! Steps that let go of handles, in every way that a program can.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use fastrand::Rng;
use rccl::Result;

use super::program::{Program, or_skip, pick, say};
use crate::support::{Kernels, PATIENCE};

fn take_any<T>(random: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    pick(random, items, |_| true).map(|index| items.remove(index))
}

impl Program<'_> {
    fn release(&mut self, name: String, value: impl Send + 'static) -> Result<()> {
        match (self.random.u8(..24), self.any_stream()) {
            (0, _) => {
                say!(self, "forget {name}");
                self.forgotten.push(Box::new(value));
            }
            (1, _) => {
                say!(self, "drop {name} on a thread that nobody waits for");
                // The program does not end while the counter is shared.
                let counter = Arc::clone(&self.ticks);
                thread::spawn(move || drop((value, counter)));
            }
            (2, _) => {
                say!(self, "drop {name} while unwinding");
                let unwind = AssertUnwindSafe(move || {
                    let _value = value;
                    panic::resume_unwind(Box::new(()))
                });
                panic::catch_unwind::<_, ()>(unwind).unwrap_err();
            }
            (3, Some(stream_id)) if !self.is_recorded(stream_id) => {
                say!(self, "drop {name} in a host closure of s{stream_id}");
                self.stream(stream_id).run_once_on_host(move || drop(value))?;
            }
            (4, Some(stream_id)) => {
                say!(self, "s{stream_id} retains {name}");
                self.stream(stream_id).retain(Arc::new(Mutex::new(value)))?;
            }
            _ => say!(self, "drop {name}"),
        }
        Ok(())
    }

    pub fn release_view(&mut self) -> Result<()> {
        let view = if self.random.bool() {
            self.views.pop()
        } else {
            take_any(&mut self.random, &mut self.views)
        };
        let view = or_skip!(view);
        self.release(view.span.to_string(), view)
    }

    pub fn release_other(&mut self) -> Result<()> {
        let random = &mut self.random;
        let (name, value): (_, Box<dyn Send>) = match random.u8(..16) {
            0 | 1 => {
                let view = or_skip!(take_any(random, &mut self.pinned));
                (view.span.to_string(), Box::new(view))
            }
            2..=4 => {
                let (graph, plan) = or_skip!(take_any(random, &mut self.graphs));
                (format!("the graph g{plan}"), Box::new(graph))
            }
            5..=7 => {
                let (exec, plan) = or_skip!(take_any(random, &mut self.execs));
                (format!("an executable of g{plan}"), Box::new(exec))
            }
            8 => {
                let (pool, number, _) = or_skip!(take_any(random, &mut self.pools));
                (format!("pool {number}"), Box::new(pool))
            }
            9 => ("the last event".into(), Box::new(or_skip!(self.points.pop()))),
            10 => {
                let team = or_skip!(pick(random, &self.teams, |_| true));
                (format!("c{team}"), Box::new(mem::take(&mut self.teams[team].ranks)))
            }
            11 => {
                let view = or_skip!(take_any(random, &mut self.managed));
                (view.span.to_string(), Box::new(view))
            }
            12 => {
                let view = or_skip!(take_any(random, &mut self.virtuals));
                (view.span.to_string(), Box::new(view))
            }
            _ => return self.release_stream(),
        };
        self.release(name, value)
    }

    fn release_stream(&mut self) -> Result<()> {
        let stream_id = or_skip!(self.eager_stream(None));
        let stream = self.streams[stream_id].stream.take().unwrap();
        self.streams[stream_id].last_event = stream.record_event();
        self.create_stream()?;
        if self.one_in(4) {
            say!(self, "close s{stream_id}");
            return stream.close(PATIENCE).map(|()| self.order.host_saw_stream(stream_id));
        }
        self.release(format!("s{stream_id}"), stream)
    }

    /// Calls that concern a whole device.
    pub fn tidy(&mut self) -> Result<()> {
        let index = self.random.usize(..self.devices);
        let device = &self.bench.devices[index];
        if self.random.bool() {
            say!(self, "trim device {index}");
            return device.trim_pool().map(drop);
        }
        say!(self, "load the kernels of device {index} again");
        let old = mem::replace(&mut self.kernels[index], Kernels::load(device).unwrap());
        self.release("the old kernels".into(), old)
    }
}
