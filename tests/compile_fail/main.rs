//! Code that must not compile, each piece beside a twin that must.
//!
//! Only the words of our own messages, or the compiler's error code, are compared, so the tests do
//! not depend on how one Rust version lays out an error.

mod compiler;
mod manual;

macro_rules! twins {
    ($($name:ident: $expected:literal compiles $good:block fails $bad:block)+) => {$(
        #[test]
        fn $name() {
            if let Err(errors) = compiler::check(stringify!($good)) {
                panic!("the twin does not compile:\n{errors}");
            }
            let errors = compiler::check(stringify!($bad)).expect_err("it compiled");
            assert!(errors.contains($expected), "expected {:?} in:\n{errors}", $expected);
        }
    )+};
}

// Calls that a capture forbids.
twins! {
    event_query: "cannot query an event or a stream during capture"
    compiles { stream.record_event()?.query()?; }
    fails { stream.capture(|cap| cap.record_event()?.query())?; }

    stream_query: "cannot query an event or a stream during capture"
    compiles { stream.query()?; }
    fails { stream.capture(|cap| cap.query())?; }

    query_in_a_guard: "cannot query an event or a stream during capture"
    compiles { stream.begin_capture(CaptureOptions::new())?.with(|cap| cap.zero(&buffer))?; }
    fails { stream.begin_capture(CaptureOptions::new())?.with(|cap| cap.query())?; }

    stream_synchronize: "cannot wait for the device during capture"
    compiles { stream.synchronize()?; }
    fails { stream.capture(|cap| cap.synchronize())?; }

    stream_synchronize_timeout: "cannot wait for the device during capture"
    compiles { stream.synchronize_timeout(Duration::MAX)?; }
    fails { stream.capture(|cap| cap.synchronize_timeout(Duration::MAX))?; }

    fork_synchronize: "cannot wait for the device during capture"
    compiles { stream.capture(|cap| cap.wait_stream(&cap.fork()?))?; }
    fails { stream.capture(|cap| cap.fork()?.synchronize())?; }

    event_synchronize: "cannot wait for the device during capture"
    compiles { stream.record_event()?.synchronize()?; }
    fails { stream.capture(|cap| cap.record_event()?.synchronize())?; }

    event_synchronize_timeout: "cannot wait for the device during capture"
    compiles { stream.record_event()?.synchronize_timeout(Duration::MAX)?; }
    fails { stream.capture(|cap| cap.record_event()?.synchronize_timeout(Duration::MAX))?; }

    event_timing: "cannot wait for the device during capture"
    compiles { stream.record_event()?.elapsed_since(&stream.record_event()?)?; }
    fails { stream.capture(|cap| cap.record_event()?.elapsed_since(&cap.record_event()?))?; }

    event_await: "Capturing"
    compiles { let event = stream.record_event()?; drop(async { event.await }); }
    fails { stream.capture(|cap| { let event = cap.record_event()?; Ok(drop(async { event.await })) })?; }

    download: "cannot wait for the device during capture"
    compiles { stream.download(&buffer)?; }
    fails { stream.capture(|cap| cap.download(&buffer))?; }

    download_into: "cannot wait for the device during capture"
    compiles { stream.download_into(&buffer, &mut [0])?; }
    fails { stream.capture(|cap| cap.download_into(&buffer, &mut [0]))?; }

    wait_in_generic_code: "cannot wait for the device during capture"
    compiles { fn step<S: State + CanBlock>(stream: &Stream<S>) -> Result<()> { stream.synchronize() } }
    fails { fn step<S: State>(stream: &Stream<S>) -> Result<()> { stream.synchronize() } }

    graph_launch: "cannot launch a graph during capture"
    compiles { stream.launch_graph(&exec)?; }
    fails { stream.capture(|cap| cap.launch_graph(&exec))?; }

    graph_upload: "cannot launch a graph during capture"
    compiles { stream.upload_graph(&exec)?; }
    fails { stream.capture(|cap| cap.upload_graph(&exec))?; }

    nested_capture: "cannot begin a capture on a stream that is already capturing"
    compiles { stream.capture(|_| other.capture(|_| Ok(())))?; }
    fails { stream.capture(|cap| cap.clone().capture(|_| Ok(())))?; }

    nested_guard: "cannot begin a capture on a stream that is already capturing"
    compiles { stream.capture(|_| other.begin_capture(CaptureOptions::new()))?; }
    fails { stream.capture(|cap| cap.begin_capture(CaptureOptions::new()))?; }

    eager_wait_for_a_captured_event: "this stream cannot wait for an event of that capture"
    compiles { stream.capture(|cap| cap.fork_onto(&other)?.wait(&cap.record_event()?))?; }
    fails { stream.capture(|cap| other.wait(&cap.record_event()?))?; }

    eager_wait_for_a_capturing_stream: "this stream cannot wait for an event of that capture"
    compiles { stream.capture(|cap| cap.wait_stream(&other))?; }
    fails { stream.capture(|cap| other.wait_stream(cap))?; }

    close: "no method named `close`"
    compiles { stream.clone().close(Duration::MAX)?; }
    fails { stream.capture(|cap| cap.clone().close(Duration::MAX))?; }

    one_time_host_closure: "no method named `run_once_on_host`"
    compiles { stream.capture(|cap| cap.run_on_host(|| ()))?; }
    fails { stream.capture(|cap| cap.run_once_on_host(|| ()))?; }

    prefetch: "no method named `prefetch`"
    compiles { stream.prefetch(&stream.device().alloc_managed::<u8>(1)?, stream.device())?; }
    fails { stream.capture(|cap| cap.prefetch(&cap.device().alloc_managed::<u8>(1)?, cap.device()))?; }

    ipc_record: "no method named `record_ipc`"
    compiles { stream.record_ipc(&IpcEvent::new(stream.device())?)?; }
    fails { stream.capture(|cap| cap.record_ipc(&IpcEvent::new(cap.device())?))?; }

    keeping_a_host_closures_slice: "E0521"
    compiles { let mut kept = Vec::new(); stream.run_on_host_with(stream.device().alloc_pinned::<u8>(1)?, move |x| kept.push(x[0]))?; }
    fails { let mut kept = Vec::new(); stream.run_on_host_with(stream.device().alloc_pinned::<u8>(1)?, move |x| kept.push(x))?; }
}

// Ways out of a capture.
twins! {
    outer_name_inside: "E0502"
    compiles { stream.capture(|cap| cap.zero(&buffer))?; }
    fails { stream.capture(|_| stream.synchronize())?; }

    returning_the_stream: "lifetime may not live long enough"
    compiles { stream.capture(|cap| cap.alloc::<u8>(1))?; }
    fails { stream.capture(|cap| Ok(cap.clone()))?; }

    returning_a_fork: "lifetime may not live long enough"
    compiles { stream.capture(|cap| cap.fork().map(drop))?; }
    fails { stream.capture(|cap| cap.fork())?; }

    returning_an_event: "lifetime may not live long enough"
    compiles { stream.capture(|cap| cap.record_event().map(drop))?; }
    fails { stream.capture(|cap| cap.record_event())?; }

    returning_an_event_as_the_error: "lifetime may not live long enough"
    compiles { struct Carrier<T>(Option<T>);
        impl<T> From<Error> for Carrier<T> { fn from(_: Error) -> Self { Self(None) } }
        stream.capture_with(CaptureOptions::new(), |cap| Err::<(), _>(Carrier(cap.alloc::<u8>(1).ok()))); }
    fails { struct Carrier<T>(Option<T>);
        impl<T> From<Error> for Carrier<T> { fn from(_: Error) -> Self { Self(None) } }
        stream.capture_with(CaptureOptions::new(), |cap| Err::<(), _>(Carrier(cap.record_event().ok()))); }

    returning_from_a_guard: "lifetime may not live long enough"
    compiles { stream.begin_capture(CaptureOptions::new())?.with(|cap| cap.alloc::<u8>(1))?; }
    fails { stream.begin_capture(CaptureOptions::new())?.with(|cap| cap.record_event())?; }

    storing_outside: "E0521"
    compiles { let mut kept = Vec::new(); stream.capture(|cap| Ok(kept.push(cap.alloc::<u8>(1)?)))?; }
    fails { let mut kept = Vec::new(); stream.capture(|cap| Ok(kept.push(cap.record_event()?)))?; }

    erasing_the_type: "E0521"
    compiles { fn keep(_: impl Any) {} stream.capture(|cap| Ok(keep(cap.alloc::<u8>(1)?)))?; }
    fails { fn keep(_: impl Any) {} stream.capture(|cap| Ok(keep(cap.clone())))?; }

    lending_to_a_thread: "cannot be shared between threads safely"
    compiles { thread::scope(|scope| drop(scope.spawn(|| stream.zero(&buffer)))); }
    fails { stream.capture(|cap| thread::scope(|scope| Ok(drop(scope.spawn(|| cap.zero(&buffer))))))?; }

    sending_an_event_to_a_thread: "cannot be sent between threads safely"
    compiles { let event = stream.record_event()?; thread::spawn(|| drop(event)); }
    fails { stream.capture(|cap| { let event = cap.record_event()?; Ok(thread::spawn(|| drop(event))) })?; }

    an_event_of_another_capture: "E0521"
    compiles { stream.capture(|_| other.capture(|inner| inner.wait(&inner.record_event()?)))?; }
    fails { stream.capture(|outer| other.capture(|inner| inner.wait(&outer.record_event()?)))?; }

    passing_it_as_eager: "E0308"
    compiles { fn step<S: State>(_: &Stream<S>) {} stream.capture(|cap| Ok(step(cap)))?; }
    fails { fn step(_: &Stream) {} stream.capture(|cap| Ok(step(cap)))?; }

    inventing_a_state: "Sealed"
    compiles { fn step<S: State>(_: &Stream<S>) {} }
    fails { struct Mine; impl State for Mine {} impl VisibleTo<Mine> for Mine {} }

    using_a_guard_after_its_end: "E0382"
    compiles { let mut guard = stream.begin_capture(CaptureOptions::new())?; guard.with(|_| ()); guard.end()?; }
    fails { let mut guard = stream.begin_capture(CaptureOptions::new())?; guard.end()?; guard.with(|_| ()); }
}

// Memory that the device could outlive or misread.
twins! {
    a_host_closure_that_borrows: "E0373"
    compiles { let local = String::new(); stream.run_on_host(move || drop(local.len()))?; }
    fails { let local = String::new(); stream.run_on_host(|| drop(local.len()))?; }

    a_slice_that_outlives_its_guard: "E0505"
    compiles { let guard = pinned.read()?; let slice = &*guard; slice.len(); drop(guard); }
    fails { let guard = pinned.read()?; let slice = &*guard; drop(guard); slice.len(); }

    copying_from_a_slice: "is not a `Buffer<u32>` or a `PinnedBuffer<u32>`"
    compiles { stream.copy::<u32>(&pinned, &buffer)?; }
    fails { stream.copy::<u32>(&vec![1_u32], &buffer)?; }

    a_host_reference_as_a_kernel_argument: "cannot be passed to a kernel"
    compiles { stream.kernel(&function).arg(&buffer).arg(1_u32); }
    fails { stream.kernel(&function).arg(&buffer).arg(&1_u32); }

    a_launch_without_unsafe: "E0133"
    compiles { unsafe { stream.kernel(&function).launch(LaunchConfig::for_len(1)) }?; }
    fails { stream.kernel(&function).launch(LaunchConfig::for_len(1))?; }
}

// Typed kernels.
twins! {
    float_for_an_integer: "the kernel takes `i32` here, not `f32`"
    compiles { |f: hip::TypedFunction<(i32,)>| drop(stream.typed_kernel(&f, (1,))); }
    fails { |f: hip::TypedFunction<(i32,)>| drop(stream.typed_kernel(&f, (1.0_f32,))); }

    buffer_of_another_type: "the kernel takes"
    compiles { |f: hip::TypedFunction<(hip::Pointer<f32>,)>, x: Buffer<f32>| drop(stream.typed_kernel(&f, (&x,))); }
    fails { |f: hip::TypedFunction<(hip::Pointer<f32>,)>, x: Buffer<i32>| drop(stream.typed_kernel(&f, (&x,))); }

    too_few_arguments: "do not suit the kernel's parameters"
    compiles { |f: hip::TypedFunction<(u8, f32)>| drop(stream.typed_kernel(&f, (1, 2.0))); }
    fails { |f: hip::TypedFunction<(u8, f32)>| drop(stream.typed_kernel(&f, (1,))); }
}
