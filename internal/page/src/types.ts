// The JSON that the server sends. Each type has the name of its Go counterpart.

export interface Schema {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  anyOf?: Schema[];
  minimum?: number;
  maximum?: number;
  $ref?: string;
  $defs?: Record<string, Schema>;
}

export interface Failure {
  code: string;
  message?: string;
  details?: unknown;
  step?: string;
  trace?: string[];
  cause?: Failure;
}

export interface Spend {
  total_usd: number | null;
  by: Record<string, number | null>;
  estimated?: boolean;
}

export interface Pause {
  id: string;
  name: string;
  payload: unknown;
  step: string;
  run_id: string;
  opened: string;
  expires?: string;
  schema: Schema;
  root?: string;
  tenant?: string;
}

export interface Run {
  id: string;
  status: string;
  output: unknown;
  error: Failure | null;
  pauses: Pause[];
  signals?: Pause[];
  spend: Spend;
  start: string;
  parent_id?: string;
  tenant?: string;
  owner?: string;
  thread?: string;
  created: string;
  updated: string;
  wake?: string;
}

export interface News {
  text?: string;
  note?: string;
  items?: Record<string, [number, number]>;
}

export interface Row {
  depth: number;
  name: string;
  kind: string;
  status: string;
  node?: string;
  branch?: string;
  start: number;
  took: number;
  attempts?: number;
  spend?: number;
  /** In the hub, the application whose run begins at this row. */
  service?: string;
}

export interface Component {
  name: string;
  kind: string;
  description: string;
  input: Schema;
  signature: string;
  main: boolean;
}

export interface App {
  name: string;
  version: string;
  components: Component[];
  operator: boolean;
  tenant: string;
  owner: string;
  waiting: number;
  loadError?: string | null;
}

export interface Excerpt {
  file: string;
  line: number;
  first: number;
  lines: string[];
}

export interface Box {
  x: number;
  y: number;
  w: number;
  h: number;
  node?: string;
  kind: string;
  label: string;
  detail?: string;
}

export interface Edge {
  from: number;
  to: number;
  label?: string;
  label_at: [number, number];
  dashed?: boolean;
  points: [number, number][];
}

export interface Graph {
  width: number;
  height: number;
  boxes: Box[];
  frames: Box[];
  edges: Edge[];
}
