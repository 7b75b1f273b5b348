//! What calls cost, as counts that no load can change: heap allocations, C calls, bytes and wake-ups.
//!
//! They run over the do-nothing table, which allocates nothing itself, whatever `HIP_RS_BACKEND` says.

// The modules of a test program export nothing, so `pub` is short for `pub(crate)` here.
#![allow(unreachable_pub)]

#[path = "../benches/support/growth.rs"]
mod growth;
#[path = "../benches/support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use rccl::hip::{self, Device};
use rccl::{Communicator, ReduceOp, UniqueId};
use support::{GRAPH_NODES, LEN, Outcome, Rig};

/// Fewer than the collectives after which a stream first records an event to bound its backlog.
const TIMES: usize = 20;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static CALLS: RefCell<Option<Vec<&'static CStr>>> = const { RefCell::new(None) };
}

struct CountingHeap;

#[global_allocator]
static HEAP: CountingHeap = CountingHeap;

// SAFETY: every request goes unchanged to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HEAP_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

type Listener = unsafe extern "C" fn(*const c_char);

unsafe extern "C" fn note_call(function: *const c_char) {
    // SAFETY: the name is a string literal of a library that is never unloaded.
    let name = unsafe { CStr::from_ptr(function) };
    let _ = CALLS.try_with(|calls| calls.borrow_mut().as_mut().map(|calls| calls.push(name)));
}

/// Gives a test the process to itself, and a rig on device 0.
fn start() -> Outcome<(MutexGuard<'static, ()>, Rig)> {
    static ALONE: Mutex<()> = Mutex::new(());
    static OBSERVE: Once = Once::new();
    let alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let runtime = support::start_do_nothing()?;
    OBSERVE.call_once(|| {
        let observe = hip::ext::library(runtime).symbol(c"do_nothing_observe");
        assert!(!observe.is_null());
        // SAFETY: that is the function's signature, and no other thread has called the library yet.
        unsafe { mem::transmute::<*mut c_void, unsafe extern "C" fn(Listener)>(observe)(note_call) }
    });
    // Releasing an earlier test's module would have this test's streams record an event.
    runtime.settle(Duration::from_secs(60))?;
    Ok((alone, Rig::new(&Device::new(0)?)?))
}

/// What this thread did in [`TIMES`] warm operations.
#[derive(Debug, PartialEq)]
struct Cost {
    allocations: usize,
    calls: BTreeMap<String, usize>,
}

impl Cost {
    fn of<T>(rig: &Rig, mut operation: impl FnMut() -> rccl::Result<T>) -> Outcome<Self> {
        // Enough for every list and ring behind the operation to reach its size.
        (0..1000).try_for_each(|_| operation().map(drop))?;
        rig.stream.synchronize()?;
        CALLS.set(Some(Vec::with_capacity(100 * TIMES)));
        let before = ALLOCATIONS.get();
        (0..TIMES).try_for_each(|_| operation().map(drop))?;
        let allocations = ALLOCATIONS.get() - before;
        let mut calls = BTreeMap::new();
        for name in CALLS.take().unwrap_or_default() {
            *calls.entry(name.to_str()?.to_owned()).or_default() += 1;
        }
        Ok(Self { allocations, calls })
    }

    /// That of operations which each allocate so often, and make these calls.
    fn each(allocations: usize, names: &[&str]) -> Self {
        let mut calls = BTreeMap::new();
        names.iter().for_each(|&name| *calls.entry(name.to_owned()).or_default() += TIMES);
        Self { allocations: allocations * TIMES, calls }
    }
}

#[test]
fn a_launch_makes_one_call_that_enqueues_and_allocates_nothing() -> Outcome {
    let (_alone, rig) = start()?;
    let expected = Cost::each(0, &["hipGetDevice", "hipModuleLaunchKernel"]);
    assert_eq!(Cost::of(&rig, || rig.launch())?, expected);

    let other = Rig::with_kernel(rig.kernel.clone())?;
    assert_eq!(Cost::of(&other, || other.add(&rig.sum, &rig.a))?, expected);
    Ok(())
}

#[test]
fn a_copy_makes_one_call_that_enqueues_and_allocates_nothing() -> Outcome {
    let (_alone, rig) = start()?;
    let (stream, pinned) = (&rig.stream, rig.stream.device().alloc_pinned::<f32>(LEN)?);
    let expected = Cost::each(0, &["hipGetDevice", "hipMemcpyAsync"]);
    assert_eq!(Cost::of(&rig, || stream.copy(&rig.a, &rig.sum))?, expected);
    assert_eq!(Cost::of(&rig, || stream.copy(&pinned, &rig.sum))?, expected);
    assert_eq!(Cost::of(&rig, || stream.copy(&rig.a, &pinned))?, expected);
    assert_eq!(Cost::of(&rig, || stream.upload_into(&[1.0; LEN], &rig.sum))?, expected);
    Ok(())
}

#[test]
fn buffers_and_views_allocate_nothing() -> Outcome {
    let (_alone, rig) = start()?;
    assert_eq!(Cost::of(&rig, || rig.stream.alloc::<u8>(4096))?, Cost::each(0, &[]));
    assert_eq!(Cost::of(&rig, || rig.a.slice(1..)?.cast::<u8>())?, Cost::each(0, &[]));
    let layer = ["hipGetDevice", "hipModuleLaunchKernel"];
    assert_eq!(Cost::of(&rig, || rig.decode(3))?, Cost::each(0, &layer.repeat(3)));
    Ok(())
}

#[test]
fn a_graph_launch_costs_the_same_whatever_the_graph_owns() -> Outcome {
    let (_alone, rig) = start()?;
    for buffers in [10, 10_000] {
        // Releasing the last graph must not disturb this one's stream.
        let rig = Rig::with_kernel(rig.kernel.clone())?;
        let graph = rig.graph(buffers)?;
        let cost = Cost::of(&rig, || rig.stream.launch_graph(&graph))?;
        assert_eq!(cost, Cost::each(0, &["hipGetDevice", "hipGraphLaunch"]), "{buffers} buffers");
    }
    Ok(())
}

#[test]
fn an_all_reduce_is_one_call_and_with_peers_one_event_after_another_has_failed() -> Outcome {
    let (_alone, rig) = start()?;
    let _failed = support::fail_a_communicator(rig.stream.device())?;
    // On a slow machine, the watchdog's look every 25 ms can add an event, or make one needless.
    for (size, events) in [(1, 0..TIMES / 4), (2, TIMES * 3 / 4..TIMES + 1)] {
        let rig = Rig::with_kernel(rig.kernel.clone())?;
        let comm = Communicator::new(rig.stream.device(), UniqueId::generate()?, 0, size)?;
        let cost = Cost::of(&rig, || rig.all_reduce(&comm))?;
        let count = |name| cost.calls.get(name).copied().unwrap_or(0);
        assert_eq!((count("ncclAllReduce"), count("ncclGroupStart")), (TIMES, 0), "{cost:?}");
        assert!(events.contains(&count("hipEventRecord")), "{cost:?}");
        // Each event takes one, and waking the watchdog or growing a ring may take another.
        assert!(cost.allocations <= count("hipEventRecord") + 3, "{cost:?}");
    }
    Ok(())
}

#[test]
fn a_group_has_one_event_and_asks_for_the_device_once() -> Outcome {
    let (_alone, rig) = start()?;
    let comm = Communicator::new(rig.stream.device(), UniqueId::generate()?, 0, 2)?;
    let parts = rig.a.chunks(LEN / 64)?;
    let cost = Cost::of(&rig, || rig.all_reduce_each(&comm, &parts))?;
    let count = |name| cost.calls.get(name).copied().unwrap_or(0);
    assert_eq!((count("ncclAllReduce"), count("ncclGroupStart")), (64 * TIMES, TIMES), "{cost:?}");
    // The event asks for the device too, and so does a look at the backlog.
    assert!(count("hipEventRecord") <= TIMES && count("hipGetDevice") <= 3 * TIMES, "{cost:?}");
    assert!(cost.allocations <= 16 * TIMES, "{cost:?}");
    Ok(())
}

#[test]
fn sizes_between_two_that_ran_need_no_helper() -> Outcome {
    let (_alone, rig) = start()?;
    let comm = Communicator::new(rig.stream.device(), UniqueId::generate()?, 0, 2)?;
    let wide = rig.stream.alloc::<f32>(4096)?;
    let sum = |len| comm.all_reduce_in_place(&rig.stream, &wide.slice(..len)?, ReduceOp::Sum);
    (0..=12).try_for_each(|power| sum(1 << power))?;
    // Only the calls of this thread are counted.
    let mut lens = (1..).map(|number| 3 * number);
    let cost = Cost::of(&rig, || sum(lens.next().unwrap()))?;
    assert_eq!(cost.calls.get("ncclAllReduce"), Some(&TIMES), "{cost:?}");
    Ok(())
}

#[test]
fn a_capture_with_an_update_makes_few_more_calls_than_c() -> Outcome {
    let (_alone, rig) = start()?;
    let mut exec = rig.capture()?.instantiate()?;
    let cost = Cost::of(&rig, || exec.update(&rig.capture()?))?;
    let count = |name| cost.calls.get(name).copied().unwrap_or(0) / TIMES;
    let counts =
        ["hipModuleLaunchKernel", "hipGraphExecUpdate", "hipGraphInstantiateWithFlags"].map(count);
    assert_eq!(counts, [GRAPH_NODES, 1, 0], "{cost:?}");
    assert!(cost.calls.values().sum::<usize>() <= 40 * TIMES, "{cost:?}");
    assert!(cost.allocations <= 40 * TIMES, "{cost:?}");
    Ok(())
}

#[test]
fn memory_stays_flat_in_a_program_that_never_waits() -> Outcome {
    let (_alone, rig) = start()?;
    let mut mix = growth::Mix::new(&rig)?;
    let mut memory_after = |operations| {
        mix.run_until(operations)?;
        let pool = rig.stream.device().pool_stats()?.bytes_reserved;
        Outcome::Ok((HEAP_BYTES.load(Ordering::Relaxed), pool))
    };
    let ((early_heap, early_pool), (heap, pool)) = (memory_after(50_000)?, memory_after(550_000)?);
    // Less than two bytes for each of the 50,000 operations of any one kind.
    assert!(heap < early_heap + (64 << 10), "the heap grew from {early_heap} to {heap} bytes");
    assert_eq!(pool, early_pool);
    Ok(())
}

#[test]
fn memory_stays_flat_when_each_step_is_captured_anew() -> Outcome {
    let (_alone, rig) = start()?;
    let mut exec = rig.capture()?.instantiate()?;
    let mut heap_after = |hundreds| {
        for _ in 0..hundreds {
            (0..100).try_for_each(|_| exec.update(&rig.capture()?).map(drop))?;
            hip::Runtime::get()?.settle(Duration::from_secs(60))?;
        }
        Outcome::Ok(HEAP_BYTES.load(Ordering::Relaxed))
    };
    let (early, late) = (heap_after(5)?, heap_after(40)?);
    assert!(late < early + (64 << 10), "the heap grew from {early} to {late} bytes");
    Ok(())
}

#[test]
fn churn_keeps_the_pool_within_a_quarter_and_a_segment_of_what_is_live() -> Outcome {
    let _alone = start()?;
    for (ordinal, (count, largest)) in (1..).zip(growth::CHURNS) {
        let peaks = growth::churn(&Device::new(ordinal)?, count, largest, 300_000)?;
        assert!(
            (peaks.live..=peaks.allowed()).contains(&peaks.reserved),
            "{count} buffers: {peaks:?}"
        );
    }
    Ok(())
}

#[test]
fn an_idle_process_wakes_no_thread() -> Outcome {
    let (_alone, rig) = start()?;
    let mut mix = growth::Mix::new(&rig)?;
    mix.run_until(1000)?;
    // A buffer that is dropped after a use on another stream is released in the background.
    Rig::with_kernel(rig.kernel.clone())?.add(&rig.stream.alloc(LEN)?, &rig.a)?;
    assert_eq!(growth::idle_wake_ups(Duration::from_millis(300))?, 0);
    Ok(())
}
