// The JSON of the server's replies, as far as the console reads it. Only the type checker uses this file.

export type BucketPath = { volume: string; bucket: string };
export type Page<Item, Cursor> = { items: Item[]; next?: Cursor };

export type Usage = {
  used_bytes: number;
  used_objects: number;
  space_quota: number | null;
  object_quota: number | null;
};
export type Volume = Usage & { name: string; owner: string; used_buckets: number; bucket_quota: number | null };
export type Bucket = Usage & {
  volume: string;
  name: string;
  owner: string;
  created: string;
  copies: number | null;
  ec: string | null;
  converting: boolean;
  is_link: boolean;
  link_target: string | null;
  survives?: Survival;
};
export type Survival = Record<"disks" | "nodes" | "racks" | "data_disks" | "voters", number> & {
  voters_changing: boolean;
  shares_filesystem: boolean;
};

export type User = {
  name: string;
  email: string;
  volume: string;
  created: string;
  access_keys: string[];
  policies: string[];
};
export type NewKey = { user: string; access_key: string; secret_key: string; expires: string | null };
export type KeyInfo = { id: string; is_token: boolean; created: string; expires: string | null };
export type Policy = { name: string; document: string };

export type Space = { total_bytes: number; free_bytes: number; stored_bytes: number };
export type Disk = Space & {
  id: number;
  path: string;
  condition: "up" | "down" | "missing" | "failed";
  leaving: boolean;
  voter: boolean;
  containers: number;
  failure: string | null;
};
export type ClusterNode = Space & {
  id: number;
  address: string;
  rack: string;
  roles: string[];
  version: string;
  state: "active" | "maintenance" | "leaving";
  up: boolean;
  disks: Disk[];
};
export type Cluster = {
  cluster: string;
  leader: number;
  healthy: boolean;
  problems: string[];
  weak_containers: number;
  weak_bytes: number;
  unreadable_containers: number;
  nodes: ClusterNode[];
};
export type FsckResult = {
  clean: boolean;
  problems: string[];
  objects: number;
  bytes: number;
  damaged_blocks: number;
  away_objects: number;
  lost_objects: number;
  unreadable: {
    state: "away" | "lost";
    volume: string;
    bucket: string;
    key: string;
    version: string | null;
    snapshot: string | null;
    part: number | null;
  }[];
  nodes: { id: number; error: string | null }[];
};

export type AdminReplies = {
  "volume/list": Volume[];
  "bucket/list": Bucket[];
  "bucket/info": Bucket;
  "bucket/create": Bucket;
  "bucket/update": Bucket;
  "user/list": User[];
  "user/info": User;
  "user/create": NewKey;
  "key/list": KeyInfo[];
  "key/create": NewKey;
  "key/rotate": NewKey;
  "policy/list": Policy[];
  "cluster/fsck": FsckResult;
} & Record<
  | `volume/${"create" | "update"}`
  | `${"volume" | "bucket" | "user" | "key" | "policy"}/delete`
  | `disk/${"add" | "remove"}`
  | "policy/set"
  | "node/state",
  unknown
>;

export type Sample = {
  time_ms: number;
  requests: number;
  client_errors: number;
  server_errors: number;
  received_bytes: number;
  sent_bytes: number;
  p50_ms: number | null;
  p99_ms: number | null;
  total_bytes: number | null;
  free_bytes: number | null;
  stored_bytes: number | null;
};
export type History = { step_seconds: number; samples: Sample[] };

export type Snapshot = { name: string; createdTime: number; schedule?: string; ownBytes?: number };
export type Schedule = { name: string; everySeconds: number; keep: number };
export type Difference = { type: "CREATE" | "DELETE" | "MODIFY" | "RENAME"; path: string; newPath: string };
