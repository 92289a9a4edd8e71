//! Turns readings of one rule's query into its factor. Nothing here does I/O.

/// Between this share of the target and the target, the factor stays as it is.
const CALM: f64 = 0.8;
/// The most that one reading takes away, and the least.
const DEEPEST_CUT: f64 = 0.5;
const SLIGHTEST_CUT: f64 = 0.97;
/// The most that one reading gives back.
const FASTEST_RISE: f64 = 0.1;
const SLOWEST_RISE: f64 = FASTEST_RISE / 16.0;
/// After this many readings in a row of under half the target, rises double again.
const READINGS_TO_TRUST: u32 = 20;

#[derive(Clone, Copy, Debug)]
pub struct Governor {
    pub factor: f64,
    rise: f64,
    last_move_was_up: bool,
    idle_readings: u32,
}

impl Governor {
    pub fn starting_at(factor: f64) -> Self {
        Self { factor, rise: FASTEST_RISE, last_move_was_up: false, idle_readings: 0 }
    }

    /// `load` is the query's value over its target.
    pub fn read(&mut self, load: f64, floor: f64) {
        self.idle_readings = if load < 0.5 { self.idle_readings + 1 } else { 0 };
        if self.idle_readings == READINGS_TO_TRUST {
            (self.rise, self.idle_readings) = ((self.rise * 2.0).min(FASTEST_RISE), 0);
        }
        if load > 1.0 {
            // A metric lags, so a fast rise overshoots. Slowing down after each relapse is what ends the swinging.
            if std::mem::take(&mut self.last_move_was_up) {
                self.rise = (self.rise / 2.0).max(SLOWEST_RISE);
            }
            self.factor *= load.powf(-0.25).clamp(DEEPEST_CUT, SLIGHTEST_CUT);
        } else if load < CALM && self.factor < 1.0 {
            self.factor *= 1.0 + self.rise * (1.0 - load.max(0.0));
            self.last_move_was_up = true;
        }
        self.factor = self.factor.clamp(floor, 1.0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// A backend that is at its target with `capacity` of the limit, and slows with this power of its traffic. Its
    /// metric is the mean of the last `lag` readings. Returns the factor after each reading.
    fn run(governor: &mut Governor, capacity: f64, steepness: i32, lag: usize, readings: usize) -> Vec<f64> {
        let mut recent = VecDeque::from(vec![0.0; lag]);
        let step = |_| {
            recent.pop_front();
            recent.push_back((governor.factor / capacity).powi(steepness));
            governor.read(recent.iter().sum::<f64>() / lag as f64, 0.05);
            governor.factor
        };
        (0..readings).map(step).collect()
    }

    #[test]
    fn the_factor_comes_to_rest_just_under_what_the_backend_can_take() {
        for (capacity, steepness, lag) in [0.1, 0.3, 0.7]
            .into_iter()
            .flat_map(|capacity| [1, 2, 4, 8].map(|steepness| (capacity, steepness)))
            .flat_map(|(capacity, steepness)| [1, 3, 6].map(|lag| (capacity, steepness, lag)))
        {
            let factors = run(&mut Governor::starting_at(1.0), capacity, steepness, lag, 300);
            let (case, rest) = (format!("capacity {capacity}, steepness {steepness}, lag {lag}"), factors[299]);

            assert!(factors[..20].iter().any(|&factor| factor <= capacity), "{case}: the cut is slow");
            assert!(factors[150..].iter().all(|&factor| factor == rest), "{case}: it still moves");
            assert!((0.79 * capacity..=capacity).contains(&rest), "{case}: it rests at {rest}");
        }
    }

    #[test]
    fn an_idle_backend_gets_its_limit_back_a_tenth_at_a_time() {
        let factors = run(&mut Governor::starting_at(0.1), f64::INFINITY, 1, 1, 30);

        assert!((factors[0] - 0.11).abs() < 1e-9);
        // 0.1 × 1.1²⁴ is 0.985.
        assert_eq!((factors[23] < 1.0, factors[24], factors[29]), (true, 1.0, 1.0));
    }

    #[test]
    fn no_overload_takes_it_below_the_floor() {
        let mut governor = Governor::starting_at(1.0);
        let factors = [(); 3].map(|()| {
            governor.read(f64::INFINITY, 0.2);
            governor.factor
        });
        assert_eq!(factors, [0.5, 0.25, 0.2]);
    }
}
