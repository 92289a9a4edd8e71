//! The operator, the store and the publisher, against a real API server, Postgres and NATS.

mod adaptive;
mod admission;
mod backup;
mod distribution;
mod overrides;
mod recovery;
mod rules;
mod secure;
mod store;
mod support;

use weir_tests::{Kubernetes, Plane};

use self::support::Follower;

/// An API server takes seconds to start, so these claims share one. Each works in a namespace of its own.
#[tokio::test(flavor = "multi_thread")]
async fn the_operator_keeps_its_promises() {
    let mut plane = Plane::around(Kubernetes::start().await, &["--grants", "edge=older,edge=newer"], &[]).await;
    admission::the_api_server_takes_whatever_the_validator_takes(&plane.kubernetes);
    admission::the_api_server_refuses_mistakes_and_names_the_field(&plane.kubernetes);

    rules::a_rule_is_not_ready_without_limiters(&plane).await;
    let follower = Follower::join(&plane.nats.url()).await;
    rules::the_examples_become_ready_and_show_their_columns(&plane, &follower).await;
    rules::a_bad_edit_leaves_the_last_good_version_in_force(&plane, &follower).await;
    rules::the_older_resource_holds_a_name_until_it_is_deleted(&plane, &follower).await;
    rules::a_namespace_cannot_write_to_the_domain_of_another(&plane, &follower).await;
    rules::an_administrators_shadow_shows_in_the_status_and_ends(&plane, &follower).await;
    rules::ready_waits_for_every_live_limiter(&plane).await;
    overrides::an_override_says_what_stands_in_its_way(&plane).await;
    overrides::an_override_starts_and_ends_in_its_status_and_the_audit_log(&plane).await;
    overrides::a_secret_customer_travels_only_as_a_digest(&plane, &follower).await;
    rules::a_successor_writes_no_status_again_and_withdraws_what_lost_its_grant(&mut plane, &follower).await;
}
