//! The `devices` command.

use axeb::{Devices, GpuInfo, GpuStatus};
use bytesize::ByteSize;
use serde_json::json;

use crate::failure::Result;
use crate::print::{labelled, printable, to_stdout};

pub fn print(as_json: bool) -> Result<()> {
    let devices = axeb::devices();
    let threads = rayon::current_num_threads();
    if as_json {
        let mut object = json!(devices);
        object["cpu_threads"] = json!(threads);
        return to_stdout(&format!("{object}\n"));
    }
    to_stdout(&describe(&devices, threads))
}

fn describe(devices: &Devices, threads: usize) -> String {
    let no_gpu = devices.unusable.as_ref().filter(|_| devices.gpus.is_empty());
    let selection = devices.visible_devices.as_ref();
    let mut text = labelled([
        ("cpu", Some(format!("threads: {threads}"))),
        ("driver", devices.driver.map(|version| format!("for CUDA {version}"))),
        ("visible", selection.map(|list| format!("CUDA_VISIBLE_DEVICES={}", printable(list)))),
        ("gpus", Some(devices.count.to_string())),
        ("why", no_gpu.map(|why| why.message.clone())),
    ]);
    for (gpu, access) in devices.gpus.iter().zip(&devices.peer_access) {
        text += &format!("\n{}", describe_gpu(gpu, access));
    }
    text
}

fn describe_gpu(gpu: &GpuStatus, peer_access: &[bool]) -> String {
    let GpuInfo { index, capability, multiprocessors, resident_threads, .. } = gpu.info;
    let compute = format!(
        "capability {capability}, {multiprocessors} multiprocessors of {resident_threads} resident threads"
    );
    let amounts =
        [("total", Some(gpu.info.total_bytes)), ("free", gpu.free_bytes), ("used", gpu.used_bytes)];
    let memory: Vec<String> = amounts
        .iter()
        .filter_map(|&(name, bytes)| {
            Some(format!("{} {name}", ByteSize(bytes? as u64).display().si()))
        })
        .collect();
    let peers = (0..peer_access.len()).filter(|&peer| peer != index && peer_access[peer]);
    let peers: Vec<String> = peers.map(|peer| format!("gpu:{peer}")).collect();
    let peers = if peers.is_empty() { "none".to_owned() } else { peers.join(", ") };
    let pools = if gpu.info.memory_pools { "supported" } else { "not supported" };
    labelled([
        (&format!("gpu:{index}"), Some(printable(&gpu.info.name))),
        ("uuid", Some(gpu.info.uuid.clone())),
        ("compute", Some(compute)),
        ("memory", Some(memory.join(", "))),
        ("pools", Some(pools.to_owned())),
        ("peers", Some(peers)),
        ("NOT usable", gpu.unusable.as_ref().map(|why| printable(&why.message))),
    ])
}
