//! Enqueuing a library's work on a stream.

use crate::base::process::{self, Callback};
use crate::base::{Call, Result, State};
use crate::profile;
use crate::stream::Stream;
use crate::submit::{self, Submission};

/// Runs `enqueue` with exclusive access to `stream`, and with its device current.
///
/// The capture rules are applied first, and errors name `call` and the caller's line. A
/// [profiler](crate::profile) shows a range of that name. Other calls
/// into this crate fail inside the closure, since they could deadlock.
#[inline]
#[track_caller]
pub fn submit<'env, S: State, R>(
    stream: &'env Stream<S>,
    call: &'static str,
    enqueue: impl FnOnce(&mut Submission<'env>) -> Result<R>,
) -> Result<R> {
    let _range = profile::range(call);
    stream.submit(Call::here(call), |work| {
        let outcome = process::inside(Callback::Submission, || enqueue(work));
        work.end_library_call();
        outcome
    })
}

/// Like [`submit()`], for one call that enqueues on several different streams. The submissions are in
/// the order of `streams`, and no device is made current.
#[track_caller]
pub fn submit_all<'env, R>(
    streams: &[&'env Stream],
    call: &'static str,
    enqueue: impl FnOnce(&mut [Submission<'env>]) -> Result<R>,
) -> Result<R> {
    let _range = profile::range(call);
    let call = Call::here(call);
    streams.iter().try_for_each(|stream| submit::make_room(&stream.inner, call))?;
    // Streams are always locked in the order of their ids, so that two such calls cannot deadlock.
    let mut ordered: Vec<_> = streams.iter().copied().enumerate().collect();
    ordered.sort_by_key(|(_, stream)| stream.inner.timeline.id);
    if ordered.windows(2).any(|pair| pair[0].1 == pair[1].1) {
        return Err(call.bad_argument("a stream is listed twice"));
    }
    let begin = |(index, stream): (usize, &'env Stream)| {
        let mut work = Submission::lock(&stream.inner, call);
        work.begin().map(|()| (index, work))
    };
    let mut begun = ordered.into_iter().map(begin).collect::<Result<Vec<_>>>()?;
    begun.sort_by_key(|&(index, _)| index);
    let mut works: Vec<_> = begun.into_iter().map(|(_, work)| work).collect();
    let outcome = process::inside(Callback::Submission, || enqueue(&mut works));
    works.iter().for_each(Submission::end_library_call);
    outcome.map_err(|error| works.iter().fold(error, |error, work| work.explain(error)))
}

/// The same stream without its state, to store or to pass to code written for `&Stream`. The capture
/// rules then hold at run time instead.
#[inline]
pub fn untyped<S: State>(stream: &Stream<S>) -> &Stream {
    stream.as_eager()
}
