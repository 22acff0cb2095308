//! Gathers stripped binaries, and a script that runs the tests among them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cargo, output_of, root};

const MOCK_DRIVER: &str = "libaxeb_mock_driver.so";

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
        // The mock driver, which tests look for beside themselves.
        let files = message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for library in files.filter(|file| file.ends_with(MOCK_DRIVER)) {
            fs::copy(library, tests.join(MOCK_DRIVER))?;
        }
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
