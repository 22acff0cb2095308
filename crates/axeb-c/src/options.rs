//! Options by name, the stream, and callbacks.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use axeb::{Cancel, Device, DeviceChoice, Options};
use axeb_foreign::{Array, Callback, Element, ExtraVectors};

use crate::data::{SCALARS, array, axeb_location, axeb_scalar, choice, is_on_device, size};
use crate::status::{Result, axeb_status, bad_input, create, destroy, given_mut, guard, text};

/// Overwrites y with the image of x, and returns 0, or anything else to end the solve. On a GPU it
/// queues its work on the stream, and need not wait for it. It may be called on one of axeb's threads,
/// but never on two at once.
pub type axeb_callback = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        x: *const c_void,
        y: *mut c_void,
        stream: *mut c_void,
    ) -> i32,
>;

/// How to solve. Handles copy what they need of it.
#[derive(Clone, Default)]
pub struct axeb_options {
    options: Options,
    stream: Option<Device>,
    pub(crate) operator: Option<Callback>,
    pub(crate) preconditioner: Option<Callback>,
    nullspace: Option<Kept>,
    near_nullspace: Option<Kept>,
    pressure_weights: Option<Kept>,
    permutation: Option<Vec<i32>>,
}

/// A copy of the caller's scalars.
#[derive(Clone)]
struct Kept {
    /// They are aligned for any scalar type.
    words: Vec<f64>,
    len: usize,
    element: Element,
}

impl Kept {
    unsafe fn of(
        name: &'static str,
        first: *const c_void,
        length: i64,
        scalar: axeb_scalar,
    ) -> Result<Self> {
        let (len, element) = (size("length", length)?, choice("scalar", scalar, &SCALARS)?);
        let given = array(name, first, len, element, None)?;
        let mut words: Vec<f64> = axeb_core::memory::zeros((len * element.bytes()).div_ceil(8))?;
        array("the copy", words.as_mut_ptr().cast(), len, element, None)?.copy_from(&given)?;
        Ok(Self { words, len, element })
    }
}

/// The options of one handle.
pub(crate) struct Settled {
    pub options: Options,
    pub stream: Option<Device>,
}

impl axeb_options {
    /// Data on a GPU, with no stream named, are on the default one.
    pub(crate) unsafe fn settle(&self, has_device_data: bool, index_base: u32) -> Result<Settled> {
        let mut options = Options { cancel: Cancel::default(), ..self.options.clone() };
        let mut callbacks = self.operator.iter().chain(&self.preconditioner);
        let needs_stream =
            has_device_data || callbacks.any(|callback| callback.takes_device_vectors);
        let stream = match &self.stream {
            None if needs_stream => Some(Device::on_stream(std::ptr::null_mut())?),
            stream => stream.clone(),
        };
        if let Some(device) = &stream {
            let own = device.gpu_info().map(|gpu| gpu.index);
            if options.device == DeviceChoice::Cpu
                || options.device.gpu_indices().first().is_some_and(|&named| Some(named) != own)
            {
                return Err(bad_input(format!(
                    "the stream is on {device}, but the option device names another"
                )));
            }
            options.device = DeviceChoice::Open(device.clone());
        }
        if let Some(order) = &self.permutation {
            let order =
                array("the permutation", order.as_ptr().cast(), order.len(), Element::I32, None)?;
            options.permutation = Some(order.indices(index_base)?);
        }
        Ok(Settled { options, stream })
    }

    pub(crate) unsafe fn has_extras(&self) -> Result<bool> {
        Ok(self.operator.is_some() || self.preconditioner.is_some() || !self.vectors()?.is_empty())
    }

    pub(crate) unsafe fn vectors(&self) -> Result<ExtraVectors> {
        let lend = |name, kept: &Option<Kept>| {
            let view =
                |kept: &Kept| array(name, kept.words.as_ptr().cast(), kept.len, kept.element, None);
            kept.as_ref().map(view).transpose()
        };
        Ok(ExtraVectors {
            nullspace: lend("the null space", &self.nullspace)?,
            near_nullspace: lend("the near-null space", &self.near_nullspace)?,
            pressure_weights: lend("the pressure weights", &self.pressure_weights)?,
        })
    }
}

fn callback(
    function: axeb_callback,
    context: *mut c_void,
    location: axeb_location,
) -> Result<Option<Callback>> {
    let (takes_device_vectors, context) = (is_on_device(location)?, context.expose_provenance());
    let Some(function) = function else { return Ok(None) };
    let call = move |x: &Array, y: &mut Array| {
        let (context, stream) =
            (std::ptr::with_exposed_provenance_mut(context), x.device().and_then(Device::stream));
        // SAFETY: the contract of `axeb_callback`.
        match unsafe {
            function(context, x.address().cast(), y.address().cast(), stream.unwrap_or_default())
        } {
            0 => Ok(()),
            code => Err(format!("it returned {code}").into()),
        }
    };
    Ok(Some(Callback { function: Arc::new(call), takes_device_vectors }))
}

/// Makes the default options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_create(options: *mut *mut axeb_options) -> axeb_status {
    create(options, || Ok(axeb_options::default()))
}

/// Sets an option, with its name and value as on the command line: "rtol" and "1e-6".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set(
    options: *mut axeb_options,
    name: *const c_char,
    value: *const c_char,
) -> axeb_status {
    guard(|| {
        Ok(given_mut("options", options)?
            .options
            .set(text("name", name)?, text("value", value)?)?)
    })
}

/// axeb_options_set for a number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_number(
    options: *mut axeb_options,
    name: *const c_char,
    value: f64,
) -> axeb_status {
    guard(|| {
        Ok(given_mut("options", options)?.options.set(text("name", name)?, &value.to_string())?)
    })
}

/// Runs on the GPU of a cudaStream_t or CUstream, in order with its other work. Null is the default
/// stream of the current context. The stream must outlive these options, and all that is made with them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_stream(
    options: *mut axeb_options,
    stream: *mut c_void,
) -> axeb_status {
    guard(|| {
        let options = given_mut("options", options)?;
        options.stream = Some(Device::on_stream(stream)?);
        Ok(())
    })
}

/// Has a solver take A from a callback, whose vectors are at this location. The solver's matrix then
/// serves only to make the preconditioner. A null function undoes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_operator(
    options: *mut axeb_options,
    function: axeb_callback,
    context: *mut c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| {
        given_mut("options", options)?.operator = callback(function, context, location)?;
        Ok(())
    })
}

/// The same for the caller's own preconditioner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_preconditioner(
    options: *mut axeb_options,
    function: axeb_callback,
    context: *mut c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| {
        given_mut("options", options)?.preconditioner = callback(function, context, location)?;
        Ok(())
    })
}

/// Copies columns n with A n = 0 from the host, which solutions are then orthogonal to. They follow one
/// another, and have `length` scalars in all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_nullspace(
    options: *mut axeb_options,
    columns: *const c_void,
    length: i64,
    scalar: axeb_scalar,
) -> axeb_status {
    guard(|| {
        given_mut("options", options)?.nullspace =
            Some(Kept::of("columns", columns, length, scalar)?);
        Ok(())
    })
}

/// The same for columns that A takes nearly to 0, such as the rigid motions of a solid. They are for amg.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_near_nullspace(
    options: *mut axeb_options,
    columns: *const c_void,
    length: i64,
    scalar: axeb_scalar,
) -> axeb_status {
    guard(|| {
        given_mut("options", options)?.near_nullspace =
            Some(Kept::of("columns", columns, length, scalar)?);
        Ok(())
    })
}

/// Copies from the host the weight of each equation in its cell's pressure equation. They are for cpr.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_pressure_weights(
    options: *mut axeb_options,
    weights: *const c_void,
    length: i64,
    scalar: axeb_scalar,
) -> axeb_status {
    guard(|| {
        given_mut("options", options)?.pressure_weights =
            Some(Kept::of("weights", weights, length, scalar)?);
        Ok(())
    })
}

/// Copies an order p from the host, counted as the matrix's indices are. A solver then factors A(p, p),
/// and a triangle is taken as a factor of that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_permutation(
    options: *mut axeb_options,
    order: *const i32,
    length: i64,
) -> axeb_status {
    guard(|| {
        let order = array("order", order.cast(), size("length", length)?, Element::I32, None)?
            .indices(0)?;
        given_mut("options", options)?.permutation =
            Some(order.into_iter().map(u32::cast_signed).collect());
        Ok(())
    })
}

/// Copies from the host a partition for schwarz: a number from 0 up for the subdomain of each row, or of
/// each block row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_set_partition(
    options: *mut axeb_options,
    parts: *const i32,
    length: i64,
) -> axeb_status {
    guard(|| {
        let parts = array("parts", parts.cast(), size("length", length)?, Element::I32, None)?;
        given_mut("options", options)?.options.parts = Some(parts.indices(0)?);
        Ok(())
    })
}

/// Frees options. Like every function that destroys, it takes null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_options_destroy(options: *mut axeb_options) {
    destroy(options);
}
