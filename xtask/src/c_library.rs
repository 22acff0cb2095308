//! The header and the installation of the C library.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cargo, output_of, root};

const HEADER: &str = "crates/axeb-c/include/axeb.h";
/// In the order of the header.
const MODULES: [&str; 12] = [
    "status",
    "data",
    "options",
    "solver",
    "factor",
    "dense",
    "distributed",
    "preconditioner",
    "triangular",
    "files",
    "gates",
    "state",
];
/// What Rust's standard library needs on Linux.
const SYSTEM_LIBRARIES: &str = "-lgcc_s -lutil -lrt -lpthread -lm -ldl";

pub fn header(check: bool) -> Result<()> {
    let folder = root().join("crates/axeb-c");
    let config =
        cbindgen::Config::from_file(folder.join("cbindgen.toml")).map_err(anyhow::Error::msg)?;
    let sources = MODULES.iter().map(|module| folder.join(format!("src/{module}.rs")));
    let mut text = Vec::new();
    sources
        .fold(cbindgen::Builder::new().with_config(config), cbindgen::Builder::with_src)
        .generate()?
        .write(&mut text);
    if check {
        ensure!(
            fs::read(root().join(HEADER))? == text,
            "{HEADER} is out of date: run `cargo xtask header`"
        );
        return Ok(());
    }
    Ok(fs::write(root().join(HEADER), text)?)
}

pub fn install(prefix: &Path, selection: &[String]) -> Result<()> {
    let build = ["build", "--locked", "--message-format=json-render-diagnostics"];
    let messages = output_of(cargo().args(build).args(selection))?;
    let mut artifacts =
        messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let library = artifacts
        .rfind(|message| message["target"]["name"] == "axeb_c" && message["executable"].is_null())
        .context("cargo built no library")?;

    let prefix = std::path::absolute(prefix)?;
    let (include, lib) = (prefix.join("include"), prefix.join("lib"));
    fs::create_dir_all(&include)?;
    fs::create_dir_all(lib.join("pkgconfig"))?;
    fs::copy(root().join(HEADER), include.join("axeb.h"))?;
    for built in library["filenames"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(Path::new)
    {
        let name =
            built.file_name().unwrap_or_default().to_string_lossy().replace("axeb_c", "axeb");
        // A program that is running keeps the library that it has mapped.
        let draft = lib.join(format!(".{name}"));
        fs::copy(built, &draft)?;
        fs::rename(draft, lib.join(name))?;
    }
    let description = format!(
        "prefix=${{pcfiledir}}/../..\n\nName: axeb\nDescription: Solves A x = b on NVIDIA GPUs, and on the CPU without one\n\
         Version: {}\nCflags: -I${{prefix}}/include\nLibs: -L${{prefix}}/lib -laxeb\nLibs.private: {SYSTEM_LIBRARIES}\n",
        env!("CARGO_PKG_VERSION")
    );
    Ok(fs::write(lib.join("pkgconfig/axeb.pc"), description)?)
}
