//! HIP and RCCL on host threads.
