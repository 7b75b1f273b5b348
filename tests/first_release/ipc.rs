//! The stored form of an IPC handle.

use rccl::hip::IpcHandle;

/// It names elements 64 to 163 of a buffer of `u32`.
#[test]
fn its_handle_is_read_and_written_byte_for_byte() {
    let bytes = include_bytes!("format_1/ipc-handle.bin");
    let handle = IpcHandle::from_bytes(bytes).unwrap();
    assert_eq!(format!("{handle:?}"), "IpcHandle { offset: 256, size: 400, .. }");
    assert_eq!(&handle.to_bytes(), bytes);
}
