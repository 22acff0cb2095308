//! Cuts a kernel from the embedded PTX, and fits it to a GPU.

use std::io::Read;

use axeb_kernels::entry::Entry;
use axeb_kernels::simt::CLUSTER_BLOCKS;
use flate2::read::GzDecoder;

use crate::{Grid, Version};

const ENTRY: &str = ".visible .entry ";

/// A module of this entry alone, so that the driver compiles nothing else, with the launch bounds
/// that Rust cannot state.
pub(super) fn module_text(
    entry: &Entry,
    Grid { threads, resident, .. }: Grid,
    capability: Version,
) -> String {
    let mut family = String::new();
    GzDecoder::new(entry.ptx).read_to_string(&mut family).expect("the embedded PTX is gzipped");
    let mut pieces = family.split(ENTRY);
    let header = pieces.next().unwrap_or_default();
    let is_wanted =
        |piece: &&str| piece.strip_prefix(entry.symbol).is_some_and(|s| s.starts_with('('));
    let code = pieces.find(is_wanted).expect("the embedded PTX has every entry");
    let (signature, body) = code.split_once('{').expect("an entry has a body");
    let mut bounds = format!(".maxntid {threads}, 1, 1\n.minnctapersm {resident}\n");
    if body.contains("barrier.cluster") {
        bounds += &format!(".reqnctapercluster {CLUSTER_BLOCKS}, 1, 1\n");
    }
    let text = format!("{header}{ENTRY}{signature}{bounds}{{{body}");
    let text = if capability >= Version(8, 0) { for_sm_80(text) } else { text };
    if capability >= Version(9, 0) && header.contains("sm_80") { for_sm_90(&text) } else { text }
}

/// From `sm_80` on, one instruction finds the largest word of a warp.
fn for_sm_80(text: String) -> String {
    let round = |lanes| {
        format!("shfl.sync.bfly.b32 other, most, {lanes}, 31, -1; max.u32 most, most, other;\n")
    };
    let rounds = [1, 2, 4, 8, 16].map(round).concat();
    if !text.contains(&rounds) {
        return text;
    }
    text.replace(&rounds, "redux.sync.max.u32 most, most, -1;\n")
        .replace(".target sm_75", ".target sm_80")
}

/// From `sm_90` on, a thread can sleep until a signal fires, which leaves its issue slots to others;
/// and tensor cores reach their full rate only on 16 rows at once.
fn for_sm_90(text: &str) -> String {
    const TYPES: &str = "row.col.f64.f64.f64.f64";
    let halves = format!(
        "m8n8k4.{TYPES} {{c0, c1}}, {{a0}}, {{b0}}, {{c0, c1}};\n\
         mma.sync.aligned.m8n8k4.{TYPES} {{c2, c3}}, {{a1}}, {{b0}}, {{c2, c3}};"
    );
    let whole =
        format!("m16n8k4.{TYPES} {{c0, c1, c2, c3}}, {{a0, a1}}, {{b0}}, {{c0, c1, c2, c3}};");
    text.replace(".version 7.1\n.target sm_80", ".version 7.8\n.target sm_90")
        .replace("mbarrier.test_wait", "mbarrier.try_wait")
        .replace(&halves, &whole)
}

#[cfg(test)]
mod tests {
    use axeb_kernels::Call;
    use axeb_kernels::dense::EliminateStep;
    use axeb_kernels::entry::Declared;
    use axeb_kernels::frontal::FactorTiles;
    use axeb_kernels::ilu::{RelaySweep, Sweep};

    use super::*;

    #[test]
    fn tensor_products_take_the_shape_of_the_card() {
        let grid = Grid { blocks: 1, threads: 128, shared_bytes: 0, resident: 1 };
        let text =
            |major| module_text(FactorTiles::<f64, true, false>::entry(1), grid, Version(major, 0));
        assert!(text(8).contains("m8n8k4") && !text(8).contains("m16n8k4"));
        assert!(text(9).contains("m16n8k4") && !text(9).contains("m8n8k4"));
    }

    #[test]
    fn a_maximum_is_one_instruction_where_the_card_has_it() {
        let grid = Grid { blocks: 1, threads: 256, shared_bytes: 0, resident: 1 };
        let text = |capability| module_text(EliminateStep::<f64, 1>::entry(1), grid, capability);
        let (old, new) = (text(Version(7, 5)), text(Version(8, 0)));
        assert!(old.contains("sm_75") && old.contains("bfly") && !old.contains("redux"));
        assert!(new.contains("sm_80") && new.contains("redux") && !new.contains("bfly"));
    }

    #[test]
    fn a_module_holds_one_bounded_entry_with_the_hosts_argument_size() {
        let text = module_text(
            Sweep::<f64, true>::entry(3),
            Grid { blocks: 1, threads: 512, shared_bytes: 0, resident: 1 },
            Version(9, 0),
        );
        assert_eq!(text.matches(".entry").count(), 1);
        let bytes = size_of::<Call<Sweep<f64, true>>>();
        assert!(text.contains(&format!("ilu_forward__f64_3_param_0[{bytes}]\n)\n.maxntid 512")));
    }

    #[test]
    fn waits_sleep_only_where_the_gpu_can() {
        let grid = Grid { blocks: 1, threads: 512, shared_bytes: 0, resident: 1 };
        let cases = [(Version(8, 6), "sm_80", "try_wait"), (Version(9, 0), "sm_90", "test_wait")];
        for (capability, target, absent) in cases {
            let text = module_text(RelaySweep::<f64, true>::entry(3), grid, capability);
            assert!(text.contains(target) && !text.contains(absent));
        }
    }
}
