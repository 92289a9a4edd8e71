use crate::{Actor, Change, Error, Result, Store};

impl Change {
    /// Records that `name` means the cluster `uid`, unless another cluster has the name.
    pub async fn claim_cluster(&mut self, name: &str, uid: &str) -> Result<()> {
        let claim = "insert into clusters (name, uid) values ($1, $2)
                     on conflict (name) do update set uid = coalesce(clusters.uid, excluded.uid) returning uid";
        let holder: String = sqlx::query_scalar(claim).bind(name).bind(uid).fetch_one(self.connection()).await?;
        if holder == uid { Ok(()) } else { Err(Error::ClusterTaken(name.to_owned())) }
    }
}

impl Store {
    /// Lets another cluster take the name, and with it the objects. Returns how many there are.
    ///
    /// With `remove`, the objects are removed instead.
    pub async fn release_cluster(&self, name: &str, remove: bool) -> Result<usize> {
        let mut change = self.change(Actor::System).await?;
        let release = sqlx::query("update clusters set uid = null where name = $1").bind(name);
        let known = release.execute(change.connection()).await?.rows_affected() > 0;
        let owned = sqlx::query_scalar("select id from objects where cluster = $1").bind(name);
        let ids: Vec<String> = owned.fetch_all(change.connection()).await?;
        if !known && ids.is_empty() {
            return Err(Error::NotFound);
        }
        if remove {
            change.because("Its cluster was retired").remove(&ids).await?;
        }
        change.commit().await?;
        Ok(ids.len())
    }
}
