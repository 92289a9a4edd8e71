//! Days, weeks and months in a time zone.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::Calendar;

/// When the previous, the current and the next period end, in microseconds from the epoch. A pod sends all three,
/// and the store's own clock picks one, so skew between pods changes nothing.
pub(crate) fn period_ends(calendar: Calendar, zone: &TimeZone, billing_day: i8, now: Timestamp) -> [f64; 3] {
    let today = zone.to_datetime(now).date();
    let start = |periods_on: i32| -> Date {
        match calendar {
            Calendar::Day => today.saturating_add(periods_on.days()),
            Calendar::Week => {
                today.saturating_add((7 * periods_on - i32::from(today.weekday().to_monday_zero_offset())).days())
            }
            Calendar::Month => {
                let is_before_billing_day = today.day() < billing_day.min(today.days_in_month());
                let months = periods_on - i32::from(is_before_billing_day);
                let month = today.first_of_month().saturating_add(months.months());
                month.saturating_add((billing_day.min(month.days_in_month()) - 1).days())
            }
        }
    };
    [0, 1, 2]
        .map(|periods_on| zone.to_timestamp(start(periods_on).into()).unwrap_or(Timestamp::MAX).as_microsecond() as f64)
}
