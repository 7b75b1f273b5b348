//! The host's half of a staged transfer.
//!
//! `memcpy` sees one chunk at a time, so it cannot tell that the whole is too large for the caches.
//! It reads each line that it is about to overwrite, which halves the speed of a large download.

use std::ptr;

/// A smaller transfer may well stay in the caches, where its next reader wants it.
const BYPASSES_CACHES_FROM: usize = 16 << 20;

/// Copies `len` bytes, which are part of a transfer of `total`.
///
/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_chunk(from: *const u8, to: *mut u8, len: usize, total: usize) {
    // SAFETY: both need what the caller promises.
    unsafe {
        if total < BYPASSES_CACHES_FROM {
            ptr::copy_nonoverlapping(from, to, len);
        } else {
            copy_past_caches(from, to, len);
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
use ptr::copy_nonoverlapping as copy_past_caches;

/// In assembly, so that it is as fast in an unoptimised build.
///
/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
unsafe fn copy_past_caches(from: *const u8, to: *mut u8, len: usize) {
    const LINE: usize = 64;
    const PAGE: usize = 4096;
    /// A line is taken from each of these pages in turn, as the processor prefetches page by page.
    const BLOCK: usize = 4 * PAGE;

    if !is_x86_feature_detected!("avx") {
        // SAFETY: it needs what the caller promises.
        return unsafe { ptr::copy_nonoverlapping(from, to, len) };
    }
    let start = to.align_offset(LINE).min(len);
    let end = len - (len - start) % BLOCK;
    for block in (start..end).step_by(BLOCK) {
        // SAFETY: it touches one block of each range, and the one that it writes is aligned.
        // A prefetch never faults, and the processor has AVX.
        unsafe {
            std::arch::asm!(
                "2:",
                "prefetcht1 [{from} + rax + {BLOCK}]",
                "vmovups ymm0, [{from} + rax]",
                "vmovups ymm1, [{from} + rax + 32]",
                "vmovntps [{to} + rax], ymm0",
                "vmovntps [{to} + rax + 32], ymm1",
                "add rax, {PAGE}",
                "cmp rax, {BLOCK}",
                "jb 2b",
                "sub rax, {BLOCK} - {LINE}",
                "cmp rax, {PAGE}",
                "jb 2b",
                "vzeroupper",
                from = in(reg) from.add(block),
                to = in(reg) to.add(block),
                LINE = const LINE,
                PAGE = const PAGE,
                BLOCK = const BLOCK,
                inout("rax") 0_usize => _,
                clobber_abi("C"),
                options(nostack),
            );
        }
    }
    // SAFETY: the fence orders those stores before any later use. Both ends lie within the ranges.
    unsafe {
        std::arch::x86_64::_mm_sfence();
        ptr::copy_nonoverlapping(from, to, start);
        ptr::copy_nonoverlapping(from.add(end), to.add(end), len - end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_and_length_copies_its_bytes_and_no_others() {
        const UNTOUCHED: u8 = 255;
        let source: Vec<u8> = (0..50_000).map(|index| (index % 251) as u8).collect();
        for len in [0, 1, 63, 64, 16_383, 16_384, 16_385, 16_447, 16_448, 49_300] {
            for (skip, offset) in (0..64).flat_map(|offset| [(0, offset), (7, offset)]) {
                let from = &source[skip..skip + len];
                let mut expected = vec![UNTOUCHED; offset + len + 128];
                let mut found = expected.clone();
                expected[offset..offset + len].copy_from_slice(from);
                // SAFETY: both ranges have that length, and are in different vectors.
                unsafe { copy_chunk(from.as_ptr(), found[offset..].as_mut_ptr(), len, usize::MAX) };
                assert!(found == expected, "{len} bytes from {skip} to {offset}");
            }
        }
    }
}
