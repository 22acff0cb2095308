use axeb_core::random::Random;
use axeb_core::{C32, C64, Error, ErrorKind, Result, Scalar};
use axeb_device::{Device, Emulator, Specification};

use crate::threads::Thread;
use crate::*;

fn on_each<R: Send>(all: Vec<Communicator>, work: impl Fn(&Communicator) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = all.iter().map(|ranks| scope.spawn(|| work(ranks))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn emulated() -> Device {
    Emulator::new(Specification::default()).device().unwrap()
}

#[test]
fn collectives_keep_the_order_of_any_number_of_ranks() {
    for size in 1..=9 {
        let totals = on_each(Communicator::threads(size), |ranks| {
            let rank = ranks.rank();
            let all = ranks.concatenate(vec![rank; rank % 3]).unwrap();
            assert!(all.into_iter().eq((0..size).flat_map(|rank| vec![rank; rank % 3])));
            let dealt = ranks.deal((0..size).map(|to| vec![10 * rank + to]).collect()).unwrap();
            assert!(dealt.concat().into_iter().eq((0..size).map(|from| 10 * from + rank)));
            assert_eq!(ranks.texts(&"é".repeat(rank)).unwrap()[size - 1], "é".repeat(size - 1));
            assert_eq!(ranks.check_same("it", rank > 1).is_ok(), size <= 2);
            ranks.total([rank as f64, 0.1 * rank as f64], 1).unwrap()
        });
        assert!(totals.iter().all(|total| *total == totals[0]));
        assert_eq!(totals[0][0], (size - 1) as f64);
        assert!((totals[0][1] - 0.05 * (size * (size - 1)) as f64).abs() < 1e-14);
    }
}

#[test]
fn a_failure_at_any_point_reaches_all_and_leaves_nothing_behind() {
    on_each(Communicator::threads(5), |ranks| {
        for (culprit, point) in (0..5).flat_map(|rank| (0..5).map(move |point| (rank, point))) {
            let pass = |at| match (ranks.rank(), at) == (culprit, point) {
                true => Err(Error::SingularBlock { block_row: at }),
                false => Ok(()),
            };
            let outcome = ranks.together(|| {
                pass(0)?;
                ranks.deal(vec![vec![1u8; 3]; 5])?;
                pass(1)?;
                ranks.with_window(1, |_| pass(2).and_then(|()| ranks.any(true)))?;
                pass(3)?;
                ranks.together(|| ranks.any(true))?;
                pass(4)
            });
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Singular);
            assert_eq!(
                error.to_string(),
                format!("rank {culprit}: {}", Error::SingularBlock { block_row: point })
            );
            assert_eq!(ranks.together(|| ranks.total([1.0], 0)), Ok([5.0]));
        }
        let everywhere = Error::SingularBlock { block_row: 3 };
        assert_eq!(ranks.together(|| Err::<(), _>(everywhere.clone())), Err(everywhere));
    });
}

#[test]
fn a_panic_on_one_rank_hangs_no_other() {
    let ended = on_each(Communicator::threads(3), |ranks| {
        let work = || if ranks.rank() == 1 { panic!("planted") } else { ranks.any(true) };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| ranks.together(work))).ok()
    });
    assert!(ended[1].is_none());
    assert!(ended[2].clone().unwrap().unwrap_err().to_string().starts_with("rank 1: a fault"));
}

#[test]
fn halos_and_mailboxes_bring_the_ghosts_by_every_route() {
    let entry = |row: u32, line: u32| C32::new(row as f32, line as f32);
    for (is_gpu, takes_gpu_memory) in [(false, false), (true, false), (true, true)] {
        let reaching = |mut thread: Thread| {
            thread.takes_gpu_memory = takes_gpu_memory;
            Communicator::new(thread)
        };
        on_each(Thread::all(4).map(reaching).collect(), |ranks| -> Result<()> {
            let device = if is_gpu { emulated() } else { Device::cpu(Some(1))? };
            let shares = Shares::new(ranks, [5, 0, 40, 7][ranks.rank()])?;
            let wanted: Vec<u32> = (0..52).step_by(ranks.rank() + 1).collect();
            let numbering = Numbering::new(&shares, shares.foreign(&wanted)?);
            let halo = Halo::new((ranks, &device), &numbering.halo_plan(ranks)?, 2, |row| row)?;
            let of_rows = |rows: &mut dyn Iterator<Item = u32>| -> Vec<C32> {
                rows.flat_map(|row| [entry(row, 0), entry(row, 1)]).collect()
            };
            let own = device.upload(&of_rows(&mut shares.own().map(|row| row as u32)))?;
            let expected = of_rows(&mut numbering.ghosts.iter().copied());
            assert_eq!(halo.exchange(&own)?.to_vec()?, expected);

            let mut mailbox = Mailbox::new(&halo, 3)?;
            ranks.with_window(mailbox.window_len(), |window| {
                mailbox.post(window, &own)?;
                ranks.any(true)?;
                assert!(mailbox.collect(window)? && !mailbox.collect(window)?);
                assert_eq!(mailbox.received().to_vec()?, expected);
                Ok(())
            })
        })
        .into_iter()
        .for_each(Result::unwrap);
    }
}

#[test]
fn every_rank_learns_the_total_of_a_census() {
    for size in [1, 2, 7, 8] {
        let totals = on_each(Communicator::threads(size), |ranks| {
            let own =
                Standing { ranks: 1.0, squared_norm: ranks.rank() as f64, ..Standing::default() };
            ranks.with_window(Census::WINDOW_LEN, |window| {
                let mut census = Census::new(ranks);
                ranks.wait_for(|| {
                    let total = census.update(window, own)?;
                    let is_whole = total.squared_norm == (size * (size - 1) / 2) as f64;
                    Ok((total.ranks == size as f64 && is_whole).then_some(total.stopped))
                })
            })
        });
        assert_eq!(totals, vec![Ok(0.0); size]);
    }
}

#[test]
fn gathers_are_the_plain_sums() {
    let mut random = Random::new(3);
    let devices = [Device::cpu(None).unwrap(), emulated()].into_iter().chain(Device::gpu(0));
    for device in devices {
        for (width, entries, is_mirrored) in
            [(1, 50, false), (3, 50, true), (2, 700, false), (9, 700, true)]
        {
            let pairs: Vec<_> =
                (0..entries).map(|_| (random.below(13) as u32, random.below(30) as u32)).collect();
            let mut lists = Lists::grouping(13, pairs.into_iter()).unwrap();
            lists.targets = (0..13).rev().collect();
            lists.mirrors = (0..if is_mirrored { entries as u32 } else { 0 }).rev().collect();
            let [input, weights, base]: [Vec<C64>; 3] =
                [30 * width, entries * width * width, 13 * width]
                    .map(|len| random.vector(len).unwrap());

            let (mut plain, mut weighted) = (vec![C64::ZERO; 13 * width], base.clone());
            for (list, i, j) in
                (0..13 * width * width).map(|k| (k / width / width, k / width % width, k % width))
            {
                for entry in lists.starts[list] as usize..lists.starts[list + 1] as usize {
                    let (x, place) =
                        (input[lists.sources[entry] as usize * width + j], (12 - list) * width + i);
                    let weight = match lists.mirrors.get(entry) {
                        Some(&block) => {
                            Scalar::conj(weights[(block as usize * width + j) * width + i])
                        }
                        None => weights[(entry * width + i) * width + j],
                    };
                    plain[place] += if i == j { x } else { C64::ZERO };
                    weighted[place] -= weight * x;
                }
            }

            let parts = [&input[..20 * width], &input[20 * width..], &weights, &base];
            let [own, received, weights, base] = parts.map(|part| device.upload(part).unwrap());
            let (gather, terms) =
                (Gather::new(&device, lists).unwrap(), Terms::of(&own, width).and(&received));
            let with_weights = Terms { weights: Some(&weights), base: Base::Of(&base), ..terms };
            for (terms, expected) in [(terms, plain), (with_weights, weighted)] {
                let found = gather.collect(terms).unwrap().to_vec().unwrap();
                assert!(found.iter().zip(expected).all(|(&a, b)| Scalar::abs(a - b) < 1e-12));
            }
        }
    }
}
