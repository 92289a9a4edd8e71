//! Ends a connection that is old or idle, or whose limiter is stopping, without losing a check.
//!
//! The timers run in a task of their own, so that a request pays for none of them.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::config::Connections;

/// Long enough for a request that is already on the wire to arrive.
const LAST_CALL: Duration = Duration::from_millis(500);

/// What a face and its connection's watcher tell each other.
#[derive(Default)]
pub struct Activity {
    in_flight: Cell<u32>,
    used: Cell<bool>,
    closing: Cell<bool>,
    face: Cell<Option<Waker>>,
}

/// Keeps the connection from counting as idle.
pub struct InFlight<'a>(&'a Activity);

impl Activity {
    pub fn request(&self) -> InFlight<'_> {
        self.in_flight.update(|count| count + 1);
        InFlight(self)
    }

    /// Whether the face should ask its caller to reconnect.
    pub fn is_closing(&self) -> bool {
        self.closing.get()
    }

    pub fn wake_on_closing(&self, face: &Waker) {
        self.face.set(Some(face.clone()));
    }

    fn close(&self) {
        self.closing.set(true);
        if let Some(face) = self.face.take() {
            face.wake();
        }
    }

    /// Ends once a whole `period` has passed with no request in flight.
    async fn quiet_for(&self, period: Duration) {
        loop {
            self.used.set(false);
            sleep(period).await;
            if !self.used.get() && self.in_flight.get() == 0 {
                return;
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.update(|count| count - 1);
        self.0.used.set(true);
    }
}

/// Runs `face` until it ends, or has been asked to and has gone quiet.
pub async fn watch<F>(limits: Connections, stop: &CancellationToken, face: impl FnOnce(Rc<Activity>) -> F)
where
    F: Future<Output = ()> + 'static,
{
    let activity = Rc::new(Activity::default());
    let face = AbortOnDropHandle::new(tokio::task::spawn_local(face(activity.clone())));
    let aged = async {
        sleep(limits.max_connection_age.mul_f64(rand::random_range(0.8..1.2))).await;
        activity.close();
        // HTTP/1 can say so only in an answer, and to hang up before one would race with the caller's next request.
        std::future::pending().await
    };
    let retired = async {
        tokio::select! {
            () = aged => {}
            () = activity.quiet_for(limits.idle_timeout) => {}
            () = stop.cancelled() => {}
        }
        activity.close();
        activity.quiet_for(LAST_CALL).await;
    };
    tokio::select! {
        _ = face => {}
        () = retired => {}
    }
}
