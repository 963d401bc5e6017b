// The replies that the console reads, as far as it reads them. /openapi.json has the rest.

/** An exact decimal, such as "-12.50". */
type Money = string;
type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
type Fields = { [key: string]: Json };

interface Session {
  name: string;
  role: string;
  customer?: string;
  mode: string;
  ledger: string | null;
  version: string;
  timezone: string;
  calls: string[];
}

interface Rates {
  seconds: number;
  applied: number;
  refused: number;
  duplicate: number;
  p50_seconds: number | null;
  p99_seconds: number | null;
}

interface Overview {
  problem: string | null;
  paused: boolean;
  sequence: number;
  open_holds: number;
  open_cases: number;
  step_seconds: number;
  steps: Rates[];
  recent: Rates;
}

interface Lagging {
  state: string;
  lag: number;
  lag_seconds: number;
  error: string | null;
}

interface Sink extends Lagging {
  name: string;
  database: string;
  parked: number;
  manual: number;
}

interface Source extends Lagging {
  name: string;
  messages: number;
}

interface ClusterNode {
  node: number;
  address: string;
  role: string;
  release: string | null;
  sequence: number | null;
  problem: string | null;
}

interface Split {
  partitions: number;
  ledgers: {
    name: string;
    partitions: number[];
    urls: string[];
    delivery: (Lagging & { delivered: number }) | null;
  }[];
}

interface SplitPayment {
  state: string;
  from: string;
  to: string;
  ledger: string;
  asset: string;
  amount: Money;
  reason?: string | null;
}

interface SplitAudit {
  balanced: boolean;
  settled: boolean;
  channels: {
    ledgers: string[];
    asset: string;
    balances: Money[];
    on_the_way: Money;
    difference: Money;
  }[];
  trades: Record<string, Money>;
  count: number;
  payments: (SplitPayment & { id: string; booked_at: string })[];
}

interface CaseBrief {
  id: string;
  summary: string;
}

interface Matches {
  accounts: string[];
  customers: string[];
  operations: string[];
  holds: string[];
  cases: CaseBrief[];
  truncated: boolean;
}

interface Balance {
  total: Money;
  available: Money;
  frozen: Money;
  overdraft?: Money;
}

interface BalanceRow extends Balance {
  account: string;
  asset: string;
}

interface Account {
  account: string;
  status: string;
  channel: boolean;
  customer: string | string[] | null;
  metadata: Fields | null;
  balances: Record<string, Balance>;
}

interface Customer {
  metadata: Fields | null;
  accounts: string[];
}

interface Hold {
  id: string;
  account: string;
  asset: string;
  amount: Money;
  remaining: Money;
  settled: Money;
  released: Money;
  state: string;
  expires_at: string | null;
}

interface Entry {
  id: string;
  op: string;
  sequence: number;
  at: string;
  account: string;
  asset: string;
  amount: Money;
  balance: Money | null;
  counterparty: string | null;
  kind: string | null;
  memo: string | null;
  metadata: Fields | null;
  source: "ledger" | "imported";
  held?: true;
}

type Totals = Record<string, { in: Money; out: Money; count: number }>;

interface HistoryPage {
  entries: Entry[];
  totals?: Totals;
  next: string | null;
  as_of: number;
}

interface Groups {
  groups: { key: string; totals: Totals }[];
  as_of: number;
  totals: Totals;
}

interface PastBalances {
  balances: Record<string, { total: Money | null; imported: Money | null; imported_basis: string }>;
}

interface Attachment {
  id: string;
  name: string;
  bytes: number;
  attached_at: string;
  attached_by: string;
}

interface Movement {
  effect: string;
  asset: string;
  amount: Money;
  from: string;
  to: string | null;
  hold: Hold | null;
}

interface FeedEvent {
  op: string;
  id: string | null;
  booked_at: string;
  operation: { account?: string; asset?: string; amount?: Money } | null;
  movements: Movement[];
}

interface PastOperation {
  id: string;
  operation: {
    op: string;
    at?: string;
    kind?: string;
    memo?: string;
    metadata?: Fields;
    of?: string;
    channel?: string | boolean;
    reference?: string;
  };
  result: {
    status: string;
    sequence?: number;
    code?: string;
    message?: string;
    reversed_by?: string;
  };
  sender: string;
  booked_at: string;
  movements: Movement[];
  balances: BalanceRow[];
  sync: Record<string, { state: string; tries: number; error: string | null; skipped?: true }>;
}

interface Reconciled {
  channels: { channel: string; state: string; day: string | null; run: number | null }[];
  cases: CaseBrief[];
}

interface Days {
  first: string;
  last: string;
}

interface RunBrief {
  run: number | null;
  state: string;
  channel: string;
  days: Days;
  matched: number;
  backfilled: number;
  carried: number;
  reversed: number;
  manual: number;
  fees: number;
  file_name: string;
  file_bytes: number;
  by: string;
  approved_by: string | null;
  started_at: string;
}

interface Channel {
  channel: string;
  last_run: RunBrief | null;
}

interface Side {
  account: string;
  asset: string;
  amount: Money;
  at: string;
}

interface Difference {
  cause: string;
  message: string;
  theirs: (Side & { line: number; reference: string; text: string }) | null;
  ours: (Side & { id: string; reversed: boolean })[];
}

interface Stop {
  code: string;
  days?: Days;
  [field: string]: unknown;
}

interface Run extends RunBrief {
  stops: Stop[];
  approvable: boolean;
  statement: { format: string; balanced: boolean | null; partial: boolean };
  totals: { asset: string; bank: Money; ledger: Money; difference: Money; fees_unbooked: Money }[];
  figures: { asset: string; side: string; outcome: string; count: number; amount: Money }[];
  cases: Difference[];
  changes: (Side & { outcome: string; id: string })[];
}

interface Profile {
  columns?: string[];
  [option: string]: Json | undefined;
}

interface Grid {
  headers: string[];
  rows: string[][];
  columns: Record<string, number>;
}

interface Preview {
  entries: {
    line: number;
    reference: string | null;
    date: string;
    amount: Money;
    asset: string | null;
    account: string | null;
    text: string;
  }[];
  problem: string | null;
  table: Grid | null;
  roles: string[];
}

interface Case {
  id: string;
  kind: string;
  state: string;
  summary: string;
  accounts: string[];
  /** A `Difference` too, where the kind is `reconcile`. */
  detail: Fields & {
    cause?: string;
    channel?: string;
    days?: Days & Fields;
    day?: string;
    run?: number;
    sink?: string;
    source?: string;
    ledger?: string;
    topic?: string;
    ids?: string[];
    problems?: { message: string }[];
    id?: string | null;
    error?: string;
    difference?: { table: string; key: string; ledger: string | null; database: string | null };
  };
  actions: { name: string; description: string }[];
  opened_at: string;
  sequence: number;
  version: number;
  history: {
    at: string;
    by: string;
    action: string;
    note: string | null;
    input: Fields | null;
    progress: string;
    result: string | null;
  }[];
}

interface CasesPage {
  cases: Case[];
  count: number;
  next: string | null;
}

interface Token {
  name: string;
  role: string;
  channel?: string;
  customer?: string;
  created_at: string;
  created_by: string;
  revoked_at: string | null;
  token?: string;
}
