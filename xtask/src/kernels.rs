//! Compiles `axeb-kernels` to PTX, and stores one gzipped module for each kernel family.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::{cargo, output_of, root};

const TARGET: &str = "nvptx64-nvidia-cuda";
const ENTRY: &str = ".visible .entry ";
/// A loop over a register array that is left rolled would put the array in local memory.
const RUSTFLAGS: &str = "-C target-cpu=sm_75 -C llvm-args=-unroll-threshold=3000";
/// The compiler's own PTX version is too old for our `mbarrier` waits, and no stable flag raises it.
const VERSIONS: [&str; 2] = [".version 7.0", ".version 7.1"];

pub fn run(check: bool) -> Result<()> {
    let families = split_into_families(&compile()?)?;
    let folder = root().join("crates/axeb-kernels/ptx");
    let mut stale = Vec::new();
    for file in fs::read_dir(&folder)? {
        let file = file?;
        if !families.contains_key(&*file.file_name().to_string_lossy()) {
            stale.push(file.path());
            if !check {
                fs::remove_file(file.path())?;
            }
        }
    }
    for (name, ptx) in &families {
        let path = folder.join(name);
        if read_gzip(&path).ok().as_ref() != Some(ptx) {
            if !check {
                write_gzip(&path, ptx)?;
            }
            stale.push(path);
        }
    }
    ensure!(!check || stale.is_empty(), "out of date, run `cargo xtask kernels`: {stale:#?}");
    println!("{} kernel families, {} changed", families.len(), stale.len());
    Ok(())
}

fn compile() -> Result<String> {
    let target_folder = root().join("target/ptx");
    let ptx = target_folder.join("kernels.ptx");
    output_of(
        cargo()
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", RUSTFLAGS)
            .args(["rustc", "--package=axeb-kernels", "--profile=ptx", "-Zbuild-std=core"])
            .args(["--target", TARGET, "--target-dir"])
            .arg(&target_folder)
            .arg("--")
            .arg(format!("--emit=asm={}", ptx.display())),
    )
    .context("the kernels did not compile (they need `rustup component add rust-src`)")?;
    Ok(fs::read_to_string(ptx)?)
}

/// File name to module text. Entries are sorted and stripped, so that a family's text changes
/// only when its code does.
fn split_into_families(ptx: &str) -> Result<BTreeMap<String, String>> {
    let code: String = ptx.lines().filter_map(without_comment).map(|line| line + "\n").collect();
    // Each entry is loaded on its own, so it may use nothing outside itself.
    let is_outside = |line: &&str| line.contains(".func") || line.starts_with(".global");
    if let Some(line) = code.lines().find(is_outside) {
        bail!("a kernel has a panic path, a constant table or a call that is not inlined: {line}");
    }
    let mut pieces = code.split(ENTRY);
    let header = pieces.next().context("empty PTX")?.replace(VERSIONS[0], VERSIONS[1]);
    let mut entries: Vec<&str> = pieces.collect();
    entries.sort_unstable();
    let mut families = BTreeMap::new();
    for entry in entries {
        let (family, _) = entry.split_once("__").context("an entry point without a family")?;
        let name = entry.lines().next().unwrap_or_default();
        ensure!(
            !entry.contains(".local"),
            "{name} keeps an array in local memory: unroll its loop"
        );
        let module = families
            .entry(format!("{family}.ptx.gz"))
            .or_insert_with(|| header_for(entry, &header));
        *module += ENTRY;
        *module += entry;
    }
    Ok(families)
}

/// With the oldest target that has the entry's instructions.
fn header_for(entry: &str, header: &str) -> String {
    if entry.contains("barrier.cluster") {
        header.replace("sm_75", "sm_90").replace(VERSIONS[1], ".version 7.8")
    } else if ["mbarrier", "cp.async", "mma.sync"].iter().any(|opcode| entry.contains(opcode)) {
        header.replace("sm_75", "sm_80")
    } else {
        header.to_owned()
    }
}

/// A line without its comment, and without the function's number in its labels.
fn without_comment(line: &str) -> Option<String> {
    let mut code = line.split("//").next()?.trim().to_owned();
    for numbered in ["$L__BB", "$L_brx_", "__local_depot"] {
        if let Some((before, after)) = code.split_once(numbered) {
            let after = after.trim_start_matches(|c: char| c.is_ascii_digit());
            code = format!("{before}{numbered}{after}");
        }
    }
    (!code.is_empty()).then_some(code)
}

fn read_gzip(path: &Path) -> Result<String> {
    let mut text = String::new();
    GzDecoder::new(fs::File::open(path)?).read_to_string(&mut text)?;
    Ok(text)
}

fn write_gzip(path: &Path, text: &str) -> Result<()> {
    let mut encoder = GzEncoder::new(fs::File::create(path)?, Compression::best());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_grouped_sorted_and_renumbered() {
        let ptx = ".version 7.0 // note\n.visible .entry a__2(\n bra $L__BB7_1;\n\
                   .visible .entry b__1(\n.visible .entry a__1(\n";
        let families = split_into_families(ptx).unwrap();
        assert_eq!(families.len(), 2);
        assert_eq!(
            families["a.ptx.gz"],
            ".version 7.1\n.visible .entry a__1(\n.visible .entry a__2(\nbra $L__BB_1;\n"
        );
    }

    #[test]
    fn an_array_in_local_memory_fails_the_build() {
        let error =
            split_into_families(".visible .entry a__1(\n.local .b8 depot[64];\n").unwrap_err();
        assert!(error.to_string().contains("a__1"));
    }

    #[test]
    fn a_call_out_of_a_kernel_fails_the_build() {
        let error = split_into_families(".extern .func panic_bounds_check\n").unwrap_err();
        assert!(error.to_string().contains("panic_bounds_check"));
    }
}
