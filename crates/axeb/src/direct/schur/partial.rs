//! The complement from one partial factorisation.

use std::time::Instant;

use axeb_core::{Pattern, memory};
use axeb_direct::{Border, PartialFactorization, Plan};
use axeb_graph::elimination::OrderKind;

use super::add_time;
use super::interior::Analysis;
use super::split::Split;
use crate::cost::{FactorWork, Forecast};
use crate::direct::{FactorSize, analyze};
use crate::placement::{Placed, place};
use crate::set_up::{host_threads, names_of};
use crate::{Cause, Device, Milliseconds, Options, Ordering, Report, Scalar, SparseMatrix};

type Result<R> = std::result::Result<R, Cause>;

/// Nested dissection is tried too, if the border multiplies the flops of minimum degree by so much,
/// and they are more than it takes to dissect for each stored value.
const COSTLY_GROWTH: f64 = 4.0;
const DISSECTION_FLOPS: f64 = 1e4;

/// `S`, and the report of `A11` brought up to date; or nothing if a pivot was perturbed.
pub(super) fn complement<T: Scalar>(
    split: &Split<T>,
    analysis: &Analysis,
    options: &Options,
    report: &mut Report,
) -> Result<Option<Vec<T>>> {
    let (began, threads) = (Instant::now(), host_threads(options)?);
    let a = scaled_border(split, analysis)?;
    let symbolic = threads.install(a.values().len(), || {
        cheapest_border(split, analysis, a.pattern(), options)?.analyze::<T>()
    })?;
    let once = Options { expected_solves: 1, ..options.clone() };
    let forecast = || Ok(Forecast::of_factor(&a, FactorWork::of(&symbolic), &once));
    let Placed { work, device, why, start_ms } = place(options, forecast, |device| {
        let mut plan = Plan::<T>::new(device, &symbolic)?;
        let made = plan.fit(|plan| {
            let build = |device: &Device| PartialFactorization::new(device, plan);
            device.set_up("setting up the Schur complement", options.gpu_memory, build)
        })?;
        Ok((made, plan))
    })?;
    let ((mut partial, peak_device_bytes), plan) = work;
    // The host holds the result beside the arena, or else beside a copy of the last update.
    let (len, is_on_host) =
        (split.chosen().len().pow(2), device.gpu_info().is_none() || plan.is_out_of_core());
    let beside = if is_on_host {
        plan.arena_bytes() / size_of::<T>()
    } else {
        len * symbolic.form().sides() / 2
    };
    memory::check_fit::<T>(len + beside)?;
    let analyze_ms = Milliseconds::since(began).map(|all| all - start_ms.unwrap_or(0.0));
    add_time(&mut report.ms.start, start_ms);
    add_time(&mut report.ms.analyze, analyze_ms);

    let began = Instant::now();
    if partial.factor(a.values(), &options.cancel)?.perturbed > 0 {
        return Ok(None);
    }
    let mut complement = threads.install(len, || partial.complement())?;
    split.add_a22(&mut complement);
    add_time(&mut report.ms.factor, Milliseconds::since(began));

    record_device(report, &device, &why);
    report.peak_device_bytes = report.peak_device_bytes.max(peak_device_bytes);
    report.record_factor(FactorSize::of_plan(&symbolic, &plan), plan.is_out_of_core());
    Ok(Some(complement))
}

/// With `auto`, it may differ from that of `A11`, as the border adds to the work.
fn record_device(report: &mut Report, device: &Device, why: &str) {
    report.why += "; the complement came from one partial factorisation";
    let (label, name) = names_of(device);
    if label != report.device {
        report.why += &format!(", on {why}");
    }
    (report.device, report.device_name) = (label, name);
}

/// The scales of `A11` cancel in `A21 A11^-1 A12`, and the chosen unknowns need none.
fn scaled_border<T: Scalar>(split: &Split<T>, analysis: &Analysis) -> Result<SparseMatrix<T>> {
    let a = split.bordered()?;
    let Some([rows, columns]) = &analysis.scales else { return Ok(a) };
    let padded = |scales: &[f64]| {
        memory::collect((0..a.rows()).map(|line| scales.get(line).copied().unwrap_or(1.0)))
    };
    a.scaled(&padded(rows)?, &padded(columns)?)
}

/// A row of the border fills all fronts above its neighbours', which is dear in a tall tree.
fn cheapest_border<'a, T: Scalar>(
    split: &Split<T>,
    Analysis { symbolic, .. }: &Analysis,
    pattern: &'a Pattern,
    options: &Options,
) -> Result<Border<'a>> {
    let first = Border::new(symbolic.clone(), pattern, &options.cancel)?;
    let is_open = options.ordering == Ordering::Auto && symbolic.kind == OrderKind::MinimumDegree;
    let bearable =
        f64::max(COSTLY_GROWTH * symbolic.flops, DISSECTION_FLOPS * pattern.columns().len() as f64);
    if !is_open || first.flops() < bearable {
        return Ok(first);
    }
    let dissecting = Options { ordering: Ordering::NestedDissection, ..options.clone() };
    let dissected = analyze(&split.a11()?, None, symbolic.form(), &dissecting)?;
    let second = Border::new(dissected, pattern, &options.cancel)?;
    Ok(if second.flops() < first.flops() { second } else { first })
}
