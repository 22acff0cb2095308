//! Gathers stripped binaries, and a script that runs the tests among them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cargo, output_of, root};

pub fn run(folder: &Path) -> Result<()> {
    let messages = output_of(
        cargo()
            .args(["build", "--release", "--workspace", "--exclude=xtask", "--bins", "--tests"])
            .arg("--message-format=json-render-diagnostics"),
    )?;
    let tests = folder.join("tests");
    if tests.exists() {
        fs::remove_dir_all(&tests)?;
    }
    fs::create_dir_all(&tests)?;
    for message in messages.lines() {
        let message: Value = serde_json::from_str(message)?;
        let Some(executable) = message["executable"].as_str().map(Path::new) else { continue };
        let name = executable.file_name().context("an executable without a name")?;
        let is_program =
            message["target"]["kind"][0] == "bin" && message["profile"]["test"] == false;
        fs::copy(executable, if is_program { folder } else { &tests }.join(name))?;
    }
    fs::copy(root().join("xtask/run-tests.sh"), folder.join("run-tests.sh"))?;
    println!("packed into {}", folder.display());
    Ok(())
}
