//! Vectors and matrices on devices, against the same operations on host vectors.

use std::ops::Range;

use axeb::{Buffer, C32, C64, DenseMatrix, Device, DeviceMatrix, Mirror, Random, Scalar};
use axeb_device::{Emulator, Specification};

use crate::{ALL, EMULATOR, GPUS, Target, tests};

tests! {
    ALL => [
        ranges_match_the_host,
        blocks_match_the_host,
        large_copies_match_the_host,
        access_out_of_bounds_is_refused,
        a_mirror_copies_only_when_told,
    ],
    GPUS => [memory_that_is_not_the_gpus_cannot_be_borrowed],
    EMULATOR => [copies_between_gpus_take_either_route, staging_shrinks_and_then_gives_up],
}

fn any_range(random: &mut Random, len: usize) -> Range<usize> {
    let (a, b) = (random.below(len + 1), random.below(len + 1));
    a.min(b)..a.max(b)
}

/// Random writes, reads and copies between buffers of `len` elements on two devices.
fn check_ranges<T: Scalar>(devices: [&Device; 2], len: usize, steps: usize) {
    let random = &mut Random::new(len as u64);
    let mut hosts: [Vec<T>; 2] = [random.vector(len).unwrap(), vec![T::ZERO; len]];
    let mut buffers = [devices[0].upload(&hosts[0]).unwrap(), devices[1].zeros(len).unwrap()];
    for step in 0..steps {
        let ([host, other_host], [buffer, other]) = (&mut hosts, &mut buffers);
        let range = any_range(random, len);
        let first = random.below(len - range.len() + 1);
        match step % 3 {
            0 => {
                let data = random.vector(range.len()).unwrap();
                buffer.write_at(range.start, &data).unwrap();
                host[range].copy_from_slice(&data);
            }
            1 => {
                buffer.copy_range(first, other, range.clone()).unwrap();
                host[first..][..range.len()].copy_from_slice(&other_host[range.clone()]);
                // This must not overtake the copy.
                other.fill_bytes(range.clone(), 0).unwrap();
                other_host[range].fill(T::ZERO);
            }
            _ => {
                let mut data = vec![T::ONE; range.len()];
                buffer.read_at(range.start, &mut data).unwrap();
                assert!(data == host[range]);
            }
        }
        hosts.reverse();
        buffers.reverse();
    }
    assert!(buffers.map(|buffer| buffer.to_vec().unwrap()) == hosts);
}

fn entries(rows: &Range<usize>, columns: &Range<usize>) -> Vec<(usize, usize)> {
    (0..columns.len()).flat_map(|j| (0..rows.len()).map(move |i| (i, j))).collect()
}

/// Blocks go from the host to a padded matrix, on to another device, and back to the host.
fn check_blocks<T: Scalar>(devices: [&Device; 2], (m, n): (usize, usize), rounds: usize) {
    let (random, stride) = (&mut Random::new(m as u64), m + 3);
    let padded = devices[0].zeros(stride * n).unwrap();
    let mut first = DeviceMatrix::<T>::from_buffer(padded, (m, n), stride).unwrap();
    let mut expected = [vec![T::ZERO; stride * n], random.vector(m * n).unwrap()];
    let whole = DenseMatrix::new(m, n, expected[1].clone()).unwrap();
    let mut second = DeviceMatrix::upload(devices[1], &whole).unwrap();
    for round in 0..rounds {
        let (rows, columns) =
            if round == 0 { (1..m, 0..n) } else { (any_range(random, m), any_range(random, n)) };
        let at = (random.below(m - rows.len() + 1), random.below(n - columns.len() + 1));
        let host_stride = rows.len() + random.below(3);
        let data: Vec<T> = random.vector(host_stride * columns.len()).unwrap();
        first.write_block(rows.clone(), columns.clone(), &data, host_stride).unwrap();
        second.copy_block(at, &first, rows.clone(), columns.clone()).unwrap();
        let mut back = vec![T::ONE; data.len()];
        let mut expected_back = back.clone();
        for (i, j) in entries(&rows, &columns) {
            let value = data[i + j * host_stride];
            expected[0][rows.start + i + (columns.start + j) * stride] = value;
            expected[1][at.0 + i + (at.1 + j) * m] = value;
            expected_back[i + j * host_stride] = value;
        }
        let moved = (at.0..at.0 + rows.len(), at.1..at.1 + columns.len());
        second.read_block(moved.0, moved.1, &mut back, host_stride).unwrap();
        assert!(back == expected_back);
    }
    assert!(first.into_buffer().to_vec().unwrap() == expected[0]);
    assert!(second.to_host().unwrap().values() == expected[1]);
}

/// Copies that are cut into many pieces: along one run, along several, and between them.
fn check_large(devices: [&Device; 2]) {
    check_ranges::<f64>(devices, 1_200_031, 12);
    check_blocks::<f32>(devices, (1031, 1543), 2);
    check_blocks::<C64>(devices, (150_001, 3), 2);
}

/// One device twice, two on one processor, and each way between it and the CPU.
fn for_each_pair(target: Target, check: impl Fn([&Device; 2])) {
    let ([one, other], cpu) = (target.devices(), Target::Cpu.device());
    [[&one, &one], [&one, &other], [&one, &cpu], [&cpu, &one]].into_iter().for_each(check);
}

fn ranges_match_the_host(target: Target) {
    for_each_pair(target, |devices| {
        for len in [0, 1, 33, 1031] {
            check_ranges::<f32>(devices, len, 30);
            check_ranges::<C64>(devices, len, 30);
        }
    });
}

fn blocks_match_the_host(target: Target) {
    for_each_pair(target, |devices| {
        for shape in [(1, 1), (5, 0), (1, 40), (37, 1), (59, 43)] {
            check_blocks::<f32>(devices, shape, 12);
            check_blocks::<C32>(devices, shape, 12);
        }
    });
}

fn large_copies_match_the_host(target: Target) {
    for_each_pair(target, check_large);
}

fn copies_between_gpus_take_either_route(_: Target) {
    for (has_peer_access, pinnable_bytes) in [(true, usize::MAX), (false, usize::MAX), (false, 0)] {
        let specification = Specification { has_peer_access, pinnable_bytes, ..Default::default() };
        let first = Emulator::new(specification);
        let [one, other] =
            [&first, &first.neighbor(specification)].map(|gpu| gpu.device().unwrap());
        assert_eq!(one.has_peer_access(&other).unwrap(), has_peer_access);
        assert!(one.has_peer_access(&first.device().unwrap()).unwrap());
        check_ranges::<f64>([&one, &other], 1031, 30);
        check_blocks::<C64>([&one, &other], (59, 43), 12);
        check_large([&one, &other]);
    }
}

fn staging_shrinks_and_then_gives_up(_: Target) {
    for (pinnable_bytes, pinned) in [(2 << 20, 2 << 20), (600_000, 512 << 10), (100_000, 0)] {
        let emulator = Emulator::new(Specification { pinnable_bytes, ..Default::default() });
        let device = emulator.device().unwrap();
        check_large([&device, &device]);
        assert_eq!(
            (device.memory_use().pinned_bytes, emulator.live().pinned_bytes),
            (pinned, pinned)
        );
        device.release_memory();
        assert_eq!((device.memory_use().pinned_bytes, emulator.live().pinned_bytes), (0, 0));
    }
}

fn access_out_of_bounds_is_refused(target: Target) {
    let device = target.device();
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let (mut buffer, source) = (device.upload(&values).unwrap(), device.zeros::<f64>(4).unwrap());
    let backwards = Range { start: 2, end: 1 };
    let refusals = [
        buffer.write(&[0.0; 7]),
        buffer.write_at(5, &[0.0; 2]),
        buffer.write_at(usize::MAX, &[0.0]),
        buffer.read_at(7, &mut []),
        buffer.fill_bytes(1..7, 0),
        buffer.copy_from(&source),
        buffer.copy_range(3, &source, 0..4),
        buffer.copy_range(0, &source, 2..5),
        buffer.copy_range(0, &source, backwards.clone()),
    ];
    assert!(refusals.iter().all(Result::is_err), "{refusals:?}");

    let mut matrix = DeviceMatrix::from_buffer(buffer, (2, 3), 2).unwrap();
    let source = DeviceMatrix::from_buffer(source, (2, 2), 2).unwrap();
    let reshape = |shape, stride| DeviceMatrix::<f64>::from_buffer(device.zeros(6)?, shape, stride);
    let refusals = [
        matrix.write_block(0..3, 0..1, &[0.0; 3], 3),
        matrix.write_block(0..2, 0..2, &[0.0; 4], 1),
        matrix.write_block(0..2, 0..2, &[0.0; 4], 3),
        matrix.write_block(0..1, 0..3, &[0.0; 4], usize::MAX),
        matrix.read_block(0..2, 2..4, &mut [0.0; 4], 2),
        matrix.read_block(backwards, 0..1, &mut [0.0; 4], 2),
        matrix.copy_block((1, 0), &source, 0..2, 0..2),
        matrix.copy_block((0, usize::MAX), &source, 0..2, 0..2),
        reshape((2, 3), 3).map(drop),
        reshape((3, 2), 2).map(drop),
        DeviceMatrix::<f64>::zeros(&device, (1 << 40, 1 << 40)).map(drop),
    ];
    assert!(refusals.iter().all(Result::is_err), "{refusals:?}");
    assert_eq!(matrix.buffer().to_vec().unwrap(), values);
}

fn a_mirror_copies_only_when_told(target: Target) {
    let mut mirror = Mirror::new(&target.device(), vec![1.0, 2.0]).unwrap();
    assert_eq!(mirror.device().unwrap().to_vec().unwrap(), [1.0, 2.0]);
    mirror.host_mut().unwrap()[0] = 3.0;
    assert!(
        mirror.device().unwrap_err().to_string().contains("stale") && mirror.device_mut().is_err()
    );
    mirror.synchronize().unwrap();
    mirror.device_mut().unwrap().write_at(1, &[4.0]).unwrap();
    assert!(!mirror.is_synchronized() && mirror.host().is_err() && mirror.host_mut().is_err());
    mirror.synchronize().unwrap();
    assert_eq!(mirror.host().unwrap(), [3.0, 4.0]);
}

#[allow(unsafe_code)]
fn memory_that_is_not_the_gpus_cannot_be_borrowed(target: Target) {
    let device = target.device();
    let (owner, mut host) = (device.zeros::<f64>(8).unwrap(), vec![0.0f64; 8]);
    // SAFETY: nothing is done with the buffers.
    let refusal = |first, len| unsafe { Buffer::<f64>::borrow(&device, first, len) }.err();
    assert!(refusal(owner.address().wrapping_add(1), 7).is_none());
    for (first, len, cause) in [
        (host.as_mut_ptr(), 8, "not all on gpu"),
        (owner.address(), 1 << 45, "not all on gpu"),
        (owner.address().wrapping_byte_add(4), 1, "not aligned"),
        (std::ptr::null_mut(), 1, "null"),
    ] {
        assert!(refusal(first, len).unwrap().to_string().contains(cause), "{cause}");
    }
}
