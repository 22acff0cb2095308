//! Buffers keep their bounds, and are counted.

use axeb_core::Error;
use axeb_device::{Device, Emulator};

fn devices() -> [Device; 2] {
    [Device::cpu(None).unwrap(), Emulator::new(2, 0).device().unwrap()]
}

#[test]
fn data_makes_the_round_trip() {
    for device in devices() {
        let source = device.upload(&[1u32, 2, 3, 4]).unwrap();
        let mut copy = device.zeros(4).unwrap();
        copy.copy_from(&source).unwrap();
        copy.fill_bytes(1..3, 0xff).unwrap();
        assert_eq!(copy.to_vec().unwrap(), [1, u32::MAX, u32::MAX, 4]);
        assert_eq!(device.upload::<f64>(&[]).unwrap().to_vec().unwrap(), []);
    }
}

#[test]
fn access_out_of_bounds_or_across_devices_is_refused() {
    let [device, other] = devices();
    let mut buffer = device.zeros::<f32>(2).unwrap();
    assert!(buffer.write(&[0.0; 3]).is_err());
    assert!(buffer.read(&mut [0.0; 3]).is_err());
    assert!(buffer.fill_bytes(1..3, 0).is_err());
    assert!(buffer.copy_from(&device.zeros(3).unwrap()).is_err());
    assert!(buffer.copy_from(&other.zeros(2).unwrap()).is_err());
}

#[test]
fn memory_is_counted_and_a_refusal_is_an_error() {
    for device in devices() {
        drop(device.zeros::<f64>(100).unwrap());
        let _kept = device.zeros::<f64>(10).unwrap();
        assert!(matches!(device.zeros::<f64>(usize::MAX / 4), Err(Error::OutOfMemory { .. })));
        assert_eq!((device.bytes_in_use(), device.peak_bytes()), (80, 800));
    }
}
