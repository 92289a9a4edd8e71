//! From Postgres to the limiters, with no Kubernetes.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use weir_bus::{Bucket, Bus, Entry, Kind, Revision};
use weir_store::Store;
use weir_tests::{Control, Nats, Postgres, eventually, eventually_eq};

use super::support::*;

async fn servers() -> (Postgres, Nats, Store) {
    let (postgres, nats) = tokio::join!(Postgres::start(), Nats::start());
    let store = Store::new(&postgres.url()).unwrap();
    store.migrate().await.unwrap();
    (postgres, nats, store)
}

async fn open_bucket(nats: &Nats) -> Bucket {
    Bucket::open(&Bus::connect(&nats.url(), None).await.unwrap(), 1).await.unwrap()
}

fn revision(number: i64) -> Revision {
    Revision { epoch: "one".to_owned(), number }
}

fn entry(name: &str, limit: i64) -> Entry {
    let spec = serde_json::value::to_raw_value(&rule("default", name, serde_json::json!({"limit": limit}))["spec"]);
    let (name, created_at, spec) = (name.to_owned(), Default::default(), spec.unwrap());
    Entry { kind: Kind::Rule, name, created_at, resource: None, shadow_until: None, spec }
}

/// Forwards to NATS until the client has sent as many bytes as the budget holds. Returns its port.
async fn metered_proxy(nats_port: u16, budget: Arc<AtomicI64>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut from_client, mut to_client) = client.into_split();
            let (mut from_nats, mut to_nats) = TcpStream::connect(("127.0.0.1", nats_port)).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_nats, &mut to_client).await });
            let budget = budget.clone();
            tokio::spawn(async move {
                let mut buffer = [0; 1024];
                while let Ok(count @ 1..) = from_client.read(&mut buffer).await {
                    if budget.fetch_sub(count as i64, Ordering::Relaxed) > 0 {
                        let _ = to_nats.write_all(&buffer[..count]).await;
                    }
                }
            });
        }
    });
    port
}

#[tokio::test(flavor = "multi_thread")]
async fn a_publisher_killed_in_the_middle_of_a_revision_leaves_no_partial_set() {
    let (postgres, nats, store) = servers().await;
    let all_at = |limit| (0..300).map(|index| (format!("default/rule-{index}"), limit)).collect::<Limits>();
    let budget = Arc::new(AtomicI64::new(i64::MAX));
    let proxy = Nats::url_at(metered_proxy(nats.port, budget.clone()).await);
    let mut publisher = Control::start(&postgres.url(), &proxy).await;
    let veteran = Follower::join(&nats.url()).await;
    put(&store, &all_at(1)).await;
    veteran.reaches(&all_at(1)).await;

    // Room for about a third of the entries.
    budget.store(30_000, Ordering::Relaxed);
    put(&store, &all_at(2)).await;
    eventually("the revision is half written", async || !open_bucket(&nats).await.is_whole()).await;
    publisher.process.kill();
    let newcomer = Follower::join(&nats.url()).await;
    let _successor = Control::start(&postgres.url(), &nats.url()).await;

    veteran.reaches(&all_at(2)).await;
    newcomer.reaches(&all_at(2)).await;
    assert_eq!(veteran.history(), [all_at(1), all_at(2)]);
    assert_eq!(newcomer.history(), [all_at(2)]);
}

/// NATS miscounts what is left for a reader that begins while entries are being replaced.
#[tokio::test(flavor = "multi_thread")]
async fn a_bucket_opens_amid_writes_and_knows_if_it_missed_any() {
    let nats = Nats::start().await;
    let bus = Bus::connect(&nats.url(), None).await.unwrap();
    let mut writer = open_bucket(&nats).await;
    let mut rewrite = async |number| {
        let entries = (0..300).map(|index| (format!("rule-{index}"), Some(entry(&format!("rule-{index}"), number))));
        writer.publish(entries, revision(number), "stamp".to_owned()).await.unwrap();
    };
    rewrite(1).await;
    for number in 2..60 {
        let (opened, ()) = tokio::join!(Bucket::open(&bus, 1), rewrite(number));
        let opened = opened.unwrap();
        assert!(opened.ids().count() == 300 || !opened.is_as_left().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wiped_or_damaged_bucket_is_repaired_and_no_limiter_notices() {
    let (postgres, mut nats, store) = servers().await;
    let (_first, _second) =
        (Control::start(&postgres.url(), &nats.url()).await, Control::start(&postgres.url(), &nats.url()).await);
    let follower = Follower::join(&nats.url()).await;
    let sets: Vec<_> = (1..=6).map(|limit| limits(&[("a", limit), ("b", 1)])).collect();
    // Enough revisions that the old bucket's sequence is ahead of the new one's.
    for set in &sets[..4] {
        put(&store, set).await;
        follower.reaches(set).await;
    }

    nats.wipe();
    put(&store, &sets[4]).await;
    nats.process.restart().await;
    follower.reaches(&sets[4]).await;

    let client = async_nats::connect(nats.url()).await.unwrap();
    let bucket = async_nats::jetstream::new(client).get_key_value("weir-rules").await.unwrap();
    bucket.purge("b").await.unwrap();
    bucket.put("stray", "not JSON".into()).await.unwrap();
    put(&store, &sets[5]).await;
    follower.reaches(&sets[5]).await;
    Follower::join(&nats.url()).await.reaches(&sets[5]).await;
    assert_eq!(follower.history(), sets);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limiter_that_missed_a_deletion_reads_the_bucket_again() {
    let nats = Nats::start().await;
    let both = ["a", "b"].map(|name| (name.to_owned(), Some(entry(name, 1))));
    open_bucket(&nats).await.publish(both, revision(1), "stamp".to_owned()).await.unwrap();
    let follower = Follower::join(&nats.url()).await;
    follower.reaches(&limits(&[("a", 1), ("b", 1)])).await;

    // Unlike a deletion, this leaves no marker for a reader to see.
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    jetstream.get_stream("KV_weir-rules").await.unwrap().purge().filter("$KV.weir-rules.b").await.unwrap();
    open_bucket(&nats).await.publish([], revision(2), "stamp".to_owned()).await.unwrap();
    follower.reaches(&limits(&[("a", 1)])).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_former_publisher_cannot_undo_its_successor() {
    let nats = Nats::start().await;
    let publish = async |bucket: &mut Bucket, number| bucket.publish([], revision(number), "stamp".to_owned()).await;
    let mut former = open_bucket(&nats).await;
    publish(&mut former, 1).await.unwrap();
    publish(&mut open_bucket(&nats).await, 3).await.unwrap();

    let error = publish(&mut former, 2).await.unwrap_err();
    assert!(error.to_string().contains("wrong last sequence"), "{error}");
    assert_eq!(open_bucket(&nats).await.head().unwrap().revision.number, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unfilled_database_publishes_nothing_and_a_limiter_that_leaves_is_not_waited_for() {
    let (postgres, nats, store) = servers().await;
    let control = Control::start(&postgres.url(), &nats.url()).await;
    let follower = Follower::join(&nats.url()).await;
    eventually_eq("it is the publisher", 1.0, async || control.metrics().await.sum("weir_control_publisher", &[]))
        .await;

    let revision = put(&store, &limits(&[("a", 1)])).await;
    let reported = async || store.live_limiters().await.unwrap().iter().map(|live| live.revision).collect::<Vec<_>>();
    eventually_eq("the limiter reports the revision", [revision], reported).await;
    assert_eq!(follower.history(), [limits(&[("a", 1)])]);

    follower.membership.leave().await;
    eventually_eq("it has said goodbye", "t", async || postgres.query("select leaving from limiters")).await;
    assert_eq!(store.live_limiters().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_leaves_nothing_behind_and_its_id_can_be_used_again() {
    let nats = Nats::start().await;
    let publish = async |bucket: &mut Bucket, number, name: &str, limit: Option<i64>| {
        let change = (name.to_owned(), limit.map(|limit| entry(name, limit)));
        bucket.publish([change], revision(number), "stamp".to_owned()).await.unwrap();
    };
    let mut bucket = open_bucket(&nats).await;
    publish(&mut bucket, 1, "a", Some(1)).await;
    publish(&mut bucket, 2, "b", Some(1)).await;
    publish(&mut bucket, 3, "b", None).await;

    bucket.drop_markers_older_than(std::time::Duration::ZERO).await.unwrap();
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    let stored = jetstream.get_stream("KV_weir-rules").await.unwrap().cached_info().state.messages;
    assert_eq!((stored, bucket.is_as_left().await.unwrap()), (2, true), "only `a` and `head` are left");

    publish(&mut bucket, 4, "b", Some(2)).await;
    Follower::join(&nats.url()).await.reaches(&limits(&[("a", 1), ("b", 2)])).await;
}
