//! The card's memory, as the driver sees it.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use axeb::{Bound, Cause, Device, DeviceChoice, Error, Precond};

use crate::{child, solve, solve_with};

const GPU: DeviceChoice = DeviceChoice::Gpu(0);
const MIB: usize = 1 << 20;
/// Room for a small solve, but not for a large one.
const LEFT_FREE: usize = 150 * MIB;

fn free_bytes() -> usize {
    axeb::devices().gpus[0].free_bytes.unwrap()
}

pub fn a_thousand_cycles_leave_memory_flat() {
    let problems = ["reservoir:24x25x15:3", "poisson2d:30", "mesh3d:3000", "reservoir:9x9x9:2"];
    let cycles = |count| {
        problems.iter().cycle().take(count).for_each(|name| drop(solve(name, GPU).unwrap()))
    };
    let free_when_released = || {
        Device::gpu(0).unwrap().release_memory();
        free_bytes()
    };
    cycles(8);
    let released = free_when_released();
    cycles(8);
    let pooled = free_bytes();
    for _ in 0..4 {
        cycles(252);
        assert_eq!(free_bytes(), pooled);
    }
    assert!(pooled < released);
    assert_eq!(free_when_released(), released);
}

/// Says so on stdout, and holds on until stdin closes.
pub fn hold_most_of_the_card() {
    let device = Device::gpu(0).unwrap();
    let _held = device.zeros::<u8>(free_bytes() - LEFT_FREE).unwrap();
    device.synchronize().unwrap();
    println!("held");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

pub fn a_solve_works_while_another_process_holds_most_of_the_card() {
    // Unlike multigrid's, all the memory of ILU(0) is known beforehand.
    let solve_large = |device| solve_with("reservoir:46x112x40:3", device, Precond::Ilu0);
    let device = Device::gpu(0).unwrap();
    let mut holder = child("memory::hold_most_of_the_card");
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "held");

    let allocatable = device.allocatable_bytes().unwrap().unwrap();
    assert!(allocatable <= free_bytes() && free_bytes() <= LEFT_FREE);
    drop(device.zeros::<u8>(allocatable).unwrap());
    solve("reservoir:24x25x15:3", GPU).unwrap();
    let Err(Error::Failed(Cause::OutOfGpuMemory { shortage: Some(shortage), .. })) =
        solve_large(GPU)
    else {
        panic!("it should not fit")
    };
    assert!(shortage.bound == Bound::Card && shortage.needed > shortage.available);
    let fallback = solve_large(DeviceChoice::Auto).unwrap();
    assert!(fallback.device != "gpu:0" && fallback.why.contains("available on the card"));

    assert!(holder.wait().unwrap().success());
    assert_eq!(solve_large(GPU).unwrap().peak_device_bytes, Some(shortage.needed));
}
