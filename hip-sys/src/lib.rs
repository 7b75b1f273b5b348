//! Raw bindings to HIP.
