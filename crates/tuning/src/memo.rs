//! Results that several recipes share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// A few values, each computed when first asked for. No thread waits for another, which might be
/// waiting for it inside a product: at worst, both compute the same value.
pub(crate) struct Memo<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq + Clone, V> Memo<K, V> {
    pub(crate) fn entries(&self) -> MutexGuard<'_, Vec<(K, Arc<V>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, key: &K, compute: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        if let Some((_, value)) = self.entries().iter().find(|(known, _)| known == key) {
            return Ok(value.clone());
        }
        let value = Arc::new(compute()?);
        self.entries().push((key.clone(), value.clone()));
        Ok(value)
    }
}
