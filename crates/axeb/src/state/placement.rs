//! Finds the devices of a state.

use axeb_state::{Home, Register};

use crate::cost::Forecast;
use crate::distributed::binding::Binding;
use crate::placement::place;
use crate::{Amplitude, Cause, Communicator, Device, DeviceChoice, Options};

/// A register of so many qubits where the options say, and the reason for that place.
pub(super) fn open<T: Amplitude>(
    qubits: usize,
    ranks: &Communicator,
    options: &Options,
) -> Result<(Register<T>, String), Cause> {
    let on = |devices, budget| {
        let (ranks, cancel) = (ranks.clone(), options.cancel.clone());
        Register::new(qubits, Home { devices, ranks, budget, cancel })
    };
    if ranks.size() > 1 {
        let Binding { device, budget, why, .. } = Binding::new(ranks, options, 1 << qubits)?;
        return Ok((on(vec![device], budget)?, why));
    }
    if let DeviceChoice::Gpus(indices) = &options.device {
        let devices = Device::gpus(indices)?;
        devices.iter().try_for_each(|device| device.set_budget(options.gpu_memory))?;
        return Ok((on(devices, options.gpu_memory)?, "those GPUs were asked for".to_owned()));
    }
    let forecast = || Ok(Forecast::of_state::<T>(1 << qubits, options));
    let placed = place(options, forecast, |device| on(vec![device.clone()], options.gpu_memory))?;
    Ok((placed.work, placed.why))
}
