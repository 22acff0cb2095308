//! Block-size detection on the gallery.

mod common;

use axeb_io::gallery::make;
use common::detected_block_sizes;

#[track_caller]
fn check(name: &str, expected: usize) {
    assert_eq!(detected_block_sizes(make(name).unwrap()), [expected; 2], "{name}");
}

#[test]
fn scalar_problems_have_no_blocks() {
    for side in 1..=16 {
        for name in ["poisson2d", "poisson3d", "convdiff3d", "helmholtz3d", "kkt", "dense"] {
            check(&format!("{name}:{side}"), 1);
        }
        check(&format!("reservoir:{side}x6x4:1"), 1);
        check(&format!("mesh2d:{}", 24 * side * side), 1);
        check(&format!("mesh3d:{}", 24 * side * side), 1);
    }
}

#[test]
fn block_problems_have_their_own_size() {
    for side in 2..=10 {
        check(&format!("elasticity3d:{side}"), 3);
        for size in 2..=8 {
            check(&format!("reservoir:{side}x6x4:{size}"), size);
        }
    }
}

#[test]
fn large_blocks_give_their_largest_divisor_up_to_8() {
    for (size, expected) in [(9, 3), (10, 5), (11, 1), (12, 6), (16, 8)] {
        check(&format!("reservoir:5x5x3:{size}"), expected);
    }
}
