//! Programs whose types were inferred with the first release must still compile.
//!
//! A dependency of ours that implements, say, `PartialEq<Its> for u32` makes these lines ambiguous in
//! every program that uses our crates. `serde_json` does that, so this test program must not use it.

use std::error::Error;
use std::time::Duration;

use rccl::hip::{Backend, Device, Runtime};

type Outcome = Result<(), Box<dyn Error>>;

#[test]
fn a_download_is_compared_with_an_empty_array() -> Outcome {
    Runtime::builder().backend(Backend::Emulator).init()?;
    let stream = Device::new(0)?.stream()?;
    assert_eq!(stream.download(&stream.alloc::<f32>(0)?)?, []);
    Ok(())
}

#[test]
fn one_side_of_a_comparison_gives_the_other_its_type() -> Outcome {
    macro_rules! numbers {
        ($($type:ty),+) => {$(
            let three = 3 as $type;
            assert!(three == "3".parse()?);
            assert!(three < "4".parse()?);
            assert!(three == [three].iter().sum());
        )+};
    }
    numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
    assert_eq!(true.to_owned(), "true".parse()?);
    assert_eq!('a', "a".parse()?);
    assert_eq!(Duration::ZERO, Default::default());
    Ok(())
}
