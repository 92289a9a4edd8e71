//! The overrides on one attribute, by the digest of their customer.
//!
//! Every check looks here, and among 100,000 overrides each level of a persistent tree is a cache miss. This has one
//! level of flat tables, and an edit copies only the table that it changes.

use std::sync::Arc;

use foldhash::HashMap;

use super::Bucket;
use crate::{Digest, Override};

type Table = HashMap<Digest, Bucket<Override>>;

#[derive(Clone)]
pub(super) struct ByCustomer {
    /// One for each first byte of a digest.
    tables: Box<[Arc<Table>]>,
}

impl ByCustomer {
    pub fn new() -> Self {
        Self { tables: std::iter::repeat_n(Arc::default(), 256).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.iter().all(|table| table.is_empty())
    }

    pub fn get(&self, customer: &Digest) -> &[Arc<Override>] {
        self.tables[usize::from(customer.0[0])].get(customer).map_or(&[], |bucket| bucket)
    }

    pub fn insert(&mut self, new: Arc<Override>) {
        self.table_mut(&new).entry(*new.customer_digest()).or_default().push(new);
    }

    pub fn remove(&mut self, old: &Arc<Override>) {
        let table = self.table_mut(old);
        if table.get_mut(old.customer_digest()).is_some_and(|bucket| super::empties(bucket, old)) {
            table.remove(old.customer_digest());
        }
    }

    fn table_mut(&mut self, of: &Override) -> &mut Table {
        Arc::make_mut(&mut self.tables[usize::from(of.customer_digest().0[0])])
    }
}
