use weir_store::Store;
use weir_tests::{Postgres, eventually};

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_store_keeps_its_promises() {
    let postgres = Postgres::start().await;
    let store = Store::new(&postgres.url()).unwrap();
    futures::future::try_join_all((0..4).map(|_| store.migrate())).await.unwrap();

    a_reader_misses_no_change_of_concurrent_writers(&store).await;
    a_change_is_audited_and_one_that_is_dropped_leaves_no_trace(&store, &postgres).await;
    a_reader_older_than_the_history_gets_everything(&store, &postgres).await;
    the_publishers_lock_is_kept_alive_while_its_holder_is_busy(&store, &postgres).await;
}

async fn a_reader_misses_no_change_of_concurrent_writers(store: &Store) {
    let mut known = store.position().await.unwrap();
    let writers = (0..40).map(|index| {
        let store = store.clone();
        tokio::spawn(async move { put(&store, &limits(&[(&format!("rule-{index}"), 1)])).await })
    });
    let writers: Vec<_> = writers.collect();
    let mut seen = 0;
    eventually("the reader has every revision", async || {
        let changes = store.changes_since(Some(&known)).await.unwrap();
        seen += changes.objects.len() as i64;
        known = changes.position;
        assert_eq!((changes.complete, seen), (false, known.revision));
        known.revision == 40
    })
    .await;
    futures::future::try_join_all(writers).await.unwrap();
}

async fn a_change_is_audited_and_one_that_is_dropped_leaves_no_trace(store: &Store, postgres: &Postgres) {
    let edit = async |limit| {
        let mut change = store.change(admin()).await.unwrap();
        change.because("Testing").put(&[draft("rule-0", limit)]).await.unwrap();
        change
    };

    drop(edit(3).await);
    assert_eq!(edit(2).await.commit().await.unwrap(), 41);
    let audit = "select actor, source, reason, before -> 'limit', after -> 'limit' from audit where action = 'updated'";
    assert_eq!(postgres.query(audit), "test|admin|Testing|1|2");
}

async fn a_reader_older_than_the_history_gets_everything(store: &Store, postgres: &Postgres) {
    let known = store.position().await.unwrap();
    postgres.query(
        "update revisions set committed_at = now() - interval '31 days';
         insert into revisions (revision, object_ids) values (2000, '{}'); update state set revision = 2000",
    );
    store.prune_history().await.unwrap();

    let changes = store.changes_since(Some(&known)).await.unwrap();
    assert_eq!((changes.complete, changes.objects.len()), (true, 40));
}

async fn the_publishers_lock_is_kept_alive_while_its_holder_is_busy(store: &Store, postgres: &Postgres) {
    let of_holder = |what: &str| {
        postgres.query(&format!(
            "select {what} from pg_stat_activity join pg_locks using (pid) where locktype = 'advisory'"
        ))
    };
    let mut lock = store.publisher_lock().await.unwrap();

    for _ in 0..3 {
        let last_heard = of_holder("state_change");
        eventually("Postgres hears from the holder", async || of_holder("state_change") != last_heard).await;
    }
    assert_eq!(of_holder("pg_terminate_backend(pid)"), "t");
    tokio::time::timeout(weir_tests::poll::DEADLINE, lock.lost()).await.unwrap();
}
