//! Changes a row of the catalog, on disk and in memory together.

use o3_proto::{AccessKey, Bucket, EncryptionKey, Node, PROTOCOL, User, Volume, Webhook};

use super::{Table, Txn};

impl Txn {
    pub fn mark_finalized(&mut self) {
        self.system.protocol = PROTOCOL;
        self.catalog_mut().protocol = PROTOCOL;
    }

    pub fn save_volume(&mut self, volume: Volume) {
        self.put(Table::Volumes.at(volume.id), &volume);
        self.catalog_mut().add_volume(volume.into());
    }

    pub fn remove_volume(&mut self, volume: &Volume) {
        self.delete(Table::Volumes.at(volume.id));
        let catalog = self.catalog_mut();
        catalog.volumes.remove(&volume.name);
        catalog.volumes_by_id.remove(&volume.id);
        catalog.buckets.remove(&volume.id);
    }

    pub fn save_bucket(&mut self, bucket: Bucket) {
        self.put(Table::Buckets.at(bucket.id), &bucket);
        self.catalog_mut().add_bucket(bucket.into());
    }

    pub fn remove_bucket(&mut self, bucket: &Bucket) {
        self.delete(Table::Buckets.at(bucket.id));
        let catalog = self.catalog_mut();
        catalog.buckets_by_id.remove(&bucket.id);
        catalog.buckets.entry(bucket.volume).or_default().remove(&bucket.name);
    }

    pub fn save_user(&mut self, user: User) {
        self.put(Table::Users.key().bytes(&user.name), &user);
        self.catalog_mut().users.insert(user.name.clone(), user.into());
    }

    pub fn remove_user(&mut self, name: &str) {
        self.delete(Table::Users.key().bytes(name));
        self.catalog_mut().users.remove(name);
    }

    pub fn save_access_key(&mut self, key: AccessKey) {
        self.put(Table::AccessKeys.key().bytes(&key.id), &key);
        self.catalog_mut().keys.insert(key.id.clone(), key.into());
    }

    pub fn remove_access_key(&mut self, id: &str) {
        self.delete(Table::AccessKeys.key().bytes(id));
        self.catalog_mut().keys.remove(id);
    }

    pub fn save_encryption_key(&mut self, key: EncryptionKey) {
        self.put(Table::EncryptionKeys.key().bytes(&key.name), &key);
        self.catalog_mut().encryption_keys.insert(key.name.clone(), key.into());
    }

    pub fn save_webhook(&mut self, webhook: Webhook) {
        self.put(Table::Webhooks.key().bytes(&webhook.name), &webhook);
        self.catalog_mut().webhooks.insert(webhook.name.clone(), webhook.into());
    }

    pub fn remove_webhook(&mut self, name: &str) {
        self.delete(Table::Webhooks.key().bytes(name));
        self.catalog_mut().webhooks.remove(name);
    }

    pub fn save_node(&mut self, node: Node) {
        self.put(Table::Nodes.at(node.id), &node);
        self.catalog_mut().nodes.insert(node.id, node.into());
    }

    pub fn remove_node(&mut self, id: u64) {
        self.delete(Table::Nodes.at(id));
        self.catalog_mut().nodes.remove(&id);
    }
}
