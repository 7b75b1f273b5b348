//! The order in which a rank's proxy thread is given its part of each launch.
//!
//! Over a network, that thread moves the data for the kernel, so both must take the launches in one
//! order. An eager call posts its part at once. A graph posts from a host node, when that node runs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::quirks::is_switched_on;
use crate::base::sync::lock;
use crate::base::violation::ViolationKind::Mismatch;
use crate::hip::{HOST_FUNCTION, Work};
use crate::memory::Scope;

#[derive(Default)]
pub(super) struct Proxy(Arc<Mutex<VecDeque<Post>>>);

/// The part of one launch. Its address tells it from the others.
#[derive(Clone, Default)]
pub(super) struct Post(Arc<()>);

impl Proxy {
    /// Posts the part of a launch, or returns the host node that will. Ranks of one machine need no
    /// proxy, unless both other transports are off.
    pub(super) fn post(&self, is_captured: bool) -> (Option<Post>, Option<Work>) {
        if !(is_switched_on("NCCL_P2P_DISABLE") && is_switched_on("NCCL_SHM_DISABLE")) {
            return (None, None);
        }
        let (posts, post) = (Arc::clone(&self.0), Post::default());
        let own = post.clone();
        let send = move || lock(&posts).push_back(own.clone());
        if !is_captured {
            send();
            return (Some(post), None);
        }
        let node = Work { function: HOST_FUNCTION, ..Work::new(Scope::Device, move |_| send()) };
        (Some(post), Some(node))
    }

    /// Called when the kernel of that launch starts.
    pub(super) fn take(&self, post: &Post) {
        if lock(&self.0).pop_front().is_some_and(|next| !Arc::ptr_eq(&next.0, &post.0)) {
            Mismatch
                .report("a call reached the proxy thread before a graph launch that precedes it");
        }
    }
}
