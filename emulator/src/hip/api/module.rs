//! Loading modules, looking up their functions and variables, and launching kernels.

use std::ffi::{CStr, CString, c_int, c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hip_sys::compat::KernelVisitor;
use hip_sys::hipFunction_attribute as Attribute;

use crate::base::machine::{machine, processor};
use crate::base::sync::lock;
use crate::base::violation::ViolationKind::{Capture, UseAfterFree, WrongDevice};
use crate::ffi::{Handle, Out};
use crate::hip::device::{
    self, MAX_BLOCK_THREADS, MAX_GRID, MULTIPROCESSOR_THREADS, MULTIPROCESSORS, SHARED_BYTES,
};
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::object::Work;
use crate::hip::state::{Restriction, blocking, state};
use crate::kernel::{self, Function, Launch, Module, Shape};
use crate::memory::{self, Memory, Scope};

/// Starts a text image. The architecture follows, then the code from the next line on.
pub(super) const IMAGE_HEADER: &str = "HIP emulator image, version 1, for ";
const CODE_OBJECT_MAGICS: [&[u8]; 3] = [b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"];

/// # Safety
/// `image` is null, a code object, or a C string.
pub(super) unsafe fn load(out: Out<Handle>, image: *const c_void) -> Outcome {
    let out = out.required(INVALID)?;
    require(!image.is_null(), INVALID)?;
    // SAFETY: a code object's header has a zero byte, too.
    let image = unsafe { CStr::from_ptr(image.cast()) }.to_bytes();
    let code = if CODE_OBJECT_MAGICS.iter().any(|magic| image.starts_with(magic)) {
        None
    } else {
        let text = str::from_utf8(image).ok().and_then(|text| text.strip_prefix(IMAGE_HEADER));
        let (arch, code) = text.and_then(|t| t.split_once('\n')).ok_or(E::hipErrorInvalidImage)?;
        require(processor(arch) == processor(&machine().arch), E::hipErrorNoBinaryForGpu)?;
        Some(code.to_owned())
    };
    let (globals, unloaded) = Default::default();
    let module = Module { device: device::current()?, code, globals, unloaded };
    out.set(state().modules.add(Arc::new(module)));
    Ok(())
}

pub(super) fn unload(module: Handle) -> Outcome {
    let mut state = state();
    state.restrict(Restriction::Memory)?;
    let module = state.modules.remove(module)?;
    let functions = &mut state.functions.live;
    let own = functions.iter().filter(|(_, function)| Arc::ptr_eq(&function.module, &module));
    let own: Vec<_> = own.map(|(&handle, _)| handle).collect();
    let _functions: Vec<_> = own.iter().map(|handle| functions.remove(handle)).collect();
    drop(state);
    module.unloaded.store(true, Relaxed);
    if !lock(&module.globals).is_empty() {
        blocking::wait_before_free(module.device);
    }
    for (address, _) in std::mem::take(&mut *lock(&module.globals)).into_values() {
        memory::find(address).into_iter().for_each(|global| global.free());
    }
    Ok(())
}

/// HIP up to 6.4 aborts the process unless the module's device is current.
fn on_current_device(module: Handle) -> Outcome<Arc<Module>> {
    let module = state().modules.get(module)?.clone();
    let (own, current) = (module.device, device::current()?);
    if own != current {
        let detail = format!("the module is on device {own}, but device {current} is current");
        return WrongDevice.refuse(E::hipErrorInvalidDevice, detail);
    }
    Ok(module)
}

pub(super) fn function(out: Out<Handle>, module: Handle, name: Option<String>) -> Outcome {
    let (out, module) = (out.required(INVALID)?, on_current_device(module)?);
    let kernel = module.look_up(&name.ok_or(INVALID)?, kernel::find, "register_kernel")?;
    out.set(state().functions.add(Function { module, kernel }));
    Ok(())
}

pub(super) fn global(
    address: Out<Handle>,
    size: Out<usize>,
    module: Handle,
    name: Option<String>,
) -> Outcome {
    let global = on_current_device(module)?.global(&name.ok_or(INVALID)?)?;
    address.set(Handle(global.0));
    size.set(global.1);
    Ok(())
}

fn check_shape(Shape { grid, block, shared_bytes }: Shape) -> Outcome {
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    require(!grid.contains(&0) && (1..=MAX_BLOCK_THREADS).contains(&threads), INVALID)?;
    require(shared_bytes <= SHARED_BYTES, INVALID)?;
    let fits =
        |axis: usize| grid[axis] <= MAX_GRID[axis] && grid[axis].checked_mul(block[axis]).is_some();
    require((0..3).all(fits), E::hipErrorInvalidConfiguration)
}

/// # Safety
/// `arguments` has, for each of the kernel's parameters, a pointer to a value of its size.
#[expect(clippy::too_many_arguments, reason = "the C signature")]
pub(super) unsafe fn launch(
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Outcome {
    require(extra.is_null(), E::hipErrorNotSupported)?;
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = Shape { grid, block, shared_bytes };
    check_shape(shape)?;
    // SAFETY: promised by the caller.
    unsafe { enqueue(function, shape, stream, arguments, true) }
}

/// A kernel's closure does the work of its whole grid, so it needs no barrier between blocks.
///
/// # Safety
/// As for [`launch`].
#[expect(clippy::too_many_arguments, reason = "the C signature")]
pub(super) unsafe fn launch_cooperative(
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    arguments: *mut *mut c_void,
) -> Outcome {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = Shape { grid, block, shared_bytes };
    check_shape(shape)?;
    let per_unit = resident_blocks(function, block.iter().product(), shared_bytes as usize)?;
    let fits = grid.into_iter().fold(1, u32::saturating_mul) <= per_unit * MULTIPROCESSORS;
    require(fits, E::hipErrorCooperativeLaunchTooLarge)?;
    // SAFETY: promised by the caller.
    unsafe { enqueue(function, shape, stream, arguments, machine().hip_version >= (7, 2, 0)) }
}

/// # Safety
/// As for [`launch`].
unsafe fn enqueue(
    function: Handle,
    shape: Shape,
    stream: Handle,
    arguments: *mut *mut c_void,
    is_recordable: bool,
) -> Outcome {
    blocking::wait_to_launch(stream);
    let mut state = state();
    let function = state.functions.get(function)?.clone();
    let Function { module, kernel } = function.clone();
    let target = state.stream(stream)?;
    let captured = target.capture.is_some();
    if target.device != module.device || (captured && device::current()? != module.device) {
        let detail = format!("{} is a kernel of device {}", kernel.name, module.device);
        return WrongDevice.refuse(E::hipErrorInvalidDevice, detail);
    }
    // SAFETY: promised by the caller.
    let arguments = unsafe { kernel.pack(arguments) }.ok_or(INVALID)?;
    let run = move |memory: &Memory| {
        // An ordinary launch keeps its code alive; a node of a graph does not.
        if captured && module.unloaded.load(Relaxed) {
            return UseAfterFree
                .report(format!("{} replayed after its module was unloaded", kernel.name));
        }
        let launch = Launch { shape, module: &module, memory };
        Memory::catch_panic(&kernel.name, || (kernel.run)(&launch, &arguments));
    };
    let work = Work { kernel: Some(function), ..Work::new(Scope::Kernel, run) };
    if captured && !is_recordable {
        Capture.report("a cooperative launch on a capturing stream runs at once, unrecorded");
        return state.stream_for_work(stream).map(|stream| stream.run(&work));
    }
    state.submit(stream, &work)
}

/// # Safety
/// `each` may be called with `data`.
pub(super) unsafe fn list_kernels(
    module: Handle,
    each: KernelVisitor,
    data: *mut c_void,
) -> Outcome {
    let (each, module) = (each.ok_or(INVALID)?, state().modules.get(module)?.clone());
    for name in kernel::names().into_iter().filter(|name| module.holds(name)) {
        let name = CString::new(name).map_err(|_| INVALID)?;
        // SAFETY: promised by the caller.
        unsafe { each(data, name.as_ptr()) };
    }
    Ok(())
}

pub(super) fn param_info(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Outcome {
    let param =
        state().functions.get(function)?.kernel.params.get(index).cloned().ok_or(INVALID)?;
    offset.set(param.start);
    size.set(param.len());
    Ok(())
}

pub(super) fn attribute(out: Out<c_int>, attribute: Attribute, function: Handle) -> Outcome {
    state().functions.get(function)?;
    let value = match attribute {
        Attribute::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_BLOCK_THREADS,
        Attribute::HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => SHARED_BYTES,
        Attribute::HIP_FUNC_ATTRIBUTE_NUM_REGS => 32,
        _ if attribute.0 < Attribute::HIP_FUNC_ATTRIBUTE_MAX.0 => 0,
        _ => return Err(INVALID),
    };
    store(out, value as c_int)
}

fn resident_blocks(function: Handle, block: u32, shared_bytes: usize) -> Outcome<u32> {
    state().functions.get(function)?;
    let by_memory = (SHARED_BYTES as usize / shared_bytes.max(1)) as u32;
    let by_threads = MULTIPROCESSOR_THREADS / block.next_multiple_of(device::warp_size());
    Ok(if block > MAX_BLOCK_THREADS { 0 } else { by_threads.min(by_memory) })
}

pub(super) fn active_blocks(
    out: Out<c_int>,
    function: Handle,
    block: c_int,
    shared_bytes: usize,
) -> Outcome {
    require(block > 0, INVALID)?;
    store(out, resident_blocks(function, block as u32, shared_bytes)? as c_int)
}

pub(super) fn potential_block_size(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Handle,
    shared_bytes: usize,
    limit: c_int,
) -> Outcome {
    let size = if limit > 0 { MAX_BLOCK_THREADS.min(limit as u32) } else { MAX_BLOCK_THREADS };
    store(grid, (resident_blocks(function, size, shared_bytes)? * MULTIPROCESSORS) as c_int)?;
    store(block, size as c_int)
}
