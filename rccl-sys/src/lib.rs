//! Raw bindings to RCCL.
