//! Notices that an iteration will take longer than a factorisation would.

use crate::Progress;

/// A residual often stands still at first. So an iteration has a trial of this many steps, but of a
/// share of its allowance within these bounds.
const TRIAL_ITERATIONS: f64 = 30.0;
const TRIAL_SHARES: [f64; 2] = [0.15, 0.45];
/// And it often speeds up, so it may seem to need this many allowances.
const LENIENCE: f64 = 2.0;
/// It is judged whenever its steps have grown by this factor.
const INTERVAL: f64 = 1.3;

/// Follows one solve.
pub(crate) struct Watch {
    /// The iterations that cost as much as a factorisation.
    allowance: f64,
    /// The logarithm of the least excess so far.
    best: f64,
    /// The iterations and `best` at the last two looks, the earlier first.
    looks: [(f64, f64); 2],
}

impl Watch {
    pub fn new(allowance: f64) -> Self {
        Self { allowance, best: f64::INFINITY, looks: [(0.0, f64::INFINITY); 2] }
    }

    /// Whether, at its recent rate, what is left would far exceed the allowance.
    pub fn gives_up(&mut self, Progress { iterations, excess, .. }: Progress) -> bool {
        self.best = self.best.min(excess.ln());
        let [(then, best_then), last] = self.looks;
        if iterations < INTERVAL * last.0 {
            return false;
        }
        self.looks = [last, (iterations, self.best)];
        let rate = (best_then - self.best) / (iterations - then);
        let is_on_course =
            self.best <= rate * LENIENCE * self.allowance && iterations <= self.allowance;
        let [least, most] = TRIAL_SHARES.map(|share| share * self.allowance);
        iterations >= TRIAL_ITERATIONS.min(most).max(least) && !is_on_course
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given_up_at(allowance: f64, excess: impl Fn(f64) -> f64) -> Option<u32> {
        let mut watch = Watch::new(allowance);
        let progress = |step: u32| Progress {
            iterations: step.into(),
            relative_residual: 0.0,
            excess: excess(step.into()),
        };
        (1..)
            .take_while(|&step| progress(step).excess > 1.0)
            .find(|&step| watch.gives_up(progress(step)))
    }

    #[test]
    fn stagnation_is_noticed_early_and_steady_progress_is_left_alone() {
        assert!(given_up_at(1000.0, |_| 1e8).is_some_and(|step| step <= 200));
        assert!(
            given_up_at(1000.0, |step| 1e8 * 0.999f64.powf(step)).is_some_and(|step| step <= 200)
        );
        assert!(
            given_up_at(1000.0, |step| 1e3 + 1e8 * 0.8f64.powf(step))
                .is_some_and(|step| step <= 200)
        );
        assert_eq!(given_up_at(1000.0, |step| 1e8 * 0.97f64.powf(step)), None);
    }
}
