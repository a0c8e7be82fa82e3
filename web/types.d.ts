// The document that a page is drawn from, as src/view/report/document.cpp writes it. All its text is plain text.

export type Tone = "plain" | "strong" | "faint" | "good" | "warning" | "critical";
export type Unit =
  "ratio" | "bytes" | "watts" | "celsius" | "hertz" | "cores" | "bytes_per_second" | "per_second" | "count" | "seconds";

export interface Cell {
  text: string;
  tone: Tone;
}

export interface Table {
  header: string[];
  rows: Cell[][];
}

/** In seconds from the history's start. */
export interface Spell {
  from: number;
  to: number;
}

/** When a row applies, and to which lanes. With no spells or no lanes, it applies to all. */
export interface RowTime {
  gpus: number[];
  /** The time to show as its start. */
  first?: number;
  spells: Spell[];
}

export interface TimedTable extends Table {
  /** One for each row, or none. */
  times: RowTime[];
}

/** One line of a finding's `where`. The API has the same. */
export interface HotSpot {
  function: string | null;
  file: string | null;
  line: number | null;
  source: string | null;
  activity: string;
  thread: "main" | "other" | "worker";
  share: number;
  rank: number | null;
}

export interface Verdict {
  headline: Cell;
  /** Left out for a GPU's plain state. Times are seconds from the history's start. */
  finding?: Spell & { id: string; cause: string; gpus: number[] };
  grade: string;
  why: string;
  where: HotSpot[];
  advice: string[];
  worth: string;
}

/** A part of all the GPUs' time. */
export interface Share {
  name: string;
  share: number;
  percent: string;
  time: string;
  cost: string;
}

/** Shares are of the cost where there is a price, and else of the GPUs' time. */
export interface Losses {
  /** One for each finding id. */
  kinds: Share[];
  total: Share;
}

/** One number for each cell of time, and null where there was no reading. It may end early. */
export type Cells = (number | null)[];

export interface Line {
  label: string;
  /** Its position among the lanes. */
  gpu?: number;
  mean: Cells;
  /** Left out where they equal the mean. */
  min?: Cells;
  max?: Cells;
  /** Over all the history, as `explain` has it. It is not in steps. */
  whole?: Summary;
}

export interface Chart {
  title: string;
  meaning: string;
  /** Its quantity's name in JSON, or empty. */
  figure: string;
  unit: Unit;
  /** What the numbers in its lines are multiplied by. */
  step: number;
  limit?: number;
  /** Its lines are different servers or runs, so a mean over them would say nothing. */
  apart?: boolean;
  lines: Line[];
}

export interface Lane {
  label: string;
  worked: boolean;
  states: { state: string; percent: Cells }[];
}

export interface History {
  /** "local" is a log's own clock, in a zone that it does not name. */
  clock: "utc" | "local" | "elapsed";
  start: number;
  seconds: number;
  /** It is drawn over the time before it, so it may be after the start. */
  first_reading: number;
  /** A power of two. */
  cell_seconds: number;
  /** How much of each cell the readings cover, in percent. */
  covered: Cells;
  /** Where the cursor can stop: cells from and up to, and the times of the first and last reading in them. */
  stops: [number, number, number, number][];
  processes: { gpu: number; label: string; spells: Spell[] }[];
  has_all_processes: boolean;
  lanes: Lane[];
  charts: Chart[];
}

export interface FlameFrame {
  function: string;
  /** "train.py:24" */
  place: string;
  /** The whole path, of the user's own code only. */
  file?: string;
  line?: number;
  source?: string;
  own?: boolean;
  /** The activity that a call of it means. */
  begins?: string;
}

/** One job's stacks while its GPUs were idle. */
export interface Flame {
  title: string;
  meaning: string;
  frames: FlameFrame[];
  /** `frames` has positions in the list above, the outermost first. A stack with none has a `label`. */
  stacks: { thread: string; frames: number[]; label?: string; activity: string; seconds: number }[];
}

export interface Flames {
  graphs: Flame[];
  /** No job with idle time is left out. */
  complete: boolean;
}

export interface TitledTable {
  title: string;
  table: Table;
  caption: string;
}

export interface Run {
  name: string;
  simulated: boolean;
  heading: string[];
  verdicts: Verdict[];
  states: Share[];
  losses?: Losses;
  totals: Cell[][];
  ranking: Table;
  /** Left out with no model server. */
  servers?: Table;
  /** Left out with no stacks, or no idle time. */
  flames?: Flames;
  /** From a profiler's trace. */
  traced: TitledTable[];
  phases: TimedTable;
  phases_of: string;
  gpus: Table;
  hardware: Table;
  processes: TimedTable;
  notes: string[];
  /** Left out for a snapshot. */
  history?: History;
}

export interface Comparison {
  sources: string[];
  headline: Cell;
  changes: Table;
  /** The table's text for A and B, by the figure's name in JSON. */
  figures: Record<string, string[] | undefined>;
  /** Left out unless both have a trace. */
  kernels?: TitledTable;
  remarks: Cell[][];
}

export interface Report {
  version: string;
  /** With one, there are two runs. */
  comparison?: Comparison;
  runs: Run[];
}

// What follows is the page's own.

/** A line, with what it takes to read its cells. */
export interface Readings extends Line {
  step: number;
  cellSeconds: number;
  seconds: number;
  covered: Cells;
}

/** A line as it is drawn. */
export interface Trace extends Readings {
  colour: string;
}

/** What the cursor covers. */
export interface Stretch extends Spell {
  /** When they were taken. Left out in a gap, and in a comparison. */
  readings?: { first: number; last: number };
}

export interface TracedChart extends Omit<Chart, "lines" | "step"> {
  traces: Trace[];
  /** It names its traces itself. */
  keyed?: boolean;
  /** Left out in a comparison. */
  history?: History;
  /** Its figures until it is zoomed, where a table on the page has them too. */
  stated?: string;
}

/** A finding's place on the charts. */
export interface Mark {
  number: number;
  id: string;
  cause: string;
  gpus: number[];
  tone: Tone;
  from: number;
  to: number;
}

/** In seconds. */
export interface TimeRange {
  from: number;
  to: number;
}

/** What a copied address keeps of the charts. Its times are Unix seconds, or elapsed ones where the source has no clock. */
export interface Link {
  zoom?: TimeRange;
  gpus: string[];
}

/** A box of a flame graph. */
export interface FlameNode {
  name: string;
  frame?: FlameFrame;
  parent?: FlameNode;
  seconds: number;
  activities: Map<string, number>;
  children: Map<FlameFrame | string, FlameNode>;
}

export interface Summary {
  mean: number;
  min: number;
  max: number;
}

// What the page of `serve` reads of its API, which docs/operators/serve.md describes.

export interface ServerInfo {
  version: string;
  host: string | null;
  time: number;
  state: string;
  why: string | null;
  simulated: boolean;
  history: boolean;
  history_problem: string | null;
  shows_private: boolean;
}

export interface LiveProcess {
  pid: number | null;
  user: string | null;
  command: string | null;
  owner: { label: string } | null;
  memory_used_bytes?: number;
}

export interface LiveGpu {
  id: string;
  index: number | null;
  instance?: number;
  name: string | null;
  state: string;
  health: string;
  metrics: Record<string, number | undefined>;
  missing: Record<string, string | undefined>;
  processes: LiveProcess[];
  instances?: LiveGpu[];
}

export interface LiveServer {
  id: string;
  label: string;
  gpus: string[];
  settings: Record<string, string | undefined>;
  is_down: boolean;
  running_requests?: number;
  waiting_requests?: number;
  request_limit?: number;
  kv_cache_ratio?: number;
  first_token_seconds?: number;
  token_gap_seconds?: number;
  generated_tokens_per_second?: number;
  requests_per_second?: number;
  offloaded_ratio?: number;
  mbu_ratio?: number;
  cost_per_million_tokens?: number;
  currency?: string;
}

export interface LiveFinding {
  id: string;
  severity: string;
  suspected: boolean;
  gpus: string[];
  waiting_gpus: string[];
  odd_gpus: string[];
  seconds_lost: number;
  summary: string;
  where?: HotSpot[];
  facts: { server_id?: string; pid?: number };
  advice: string[];
}

export interface LiveJob {
  user: string | null;
  owner: string | null;
  pid: number | null;
  command: string | null;
}

/** An alert, a finding, or both where the finding raised the alert. */
export interface Trouble {
  name: string;
  severity: string;
  /** "GPU 0 · vLLM on 127.0.0.1:8000" */
  place: string;
  gpus: string[];
  server?: string;
  summary: string;
  jobs: LiveJob[];
  alert?: LiveAlert;
  finding?: LiveFinding;
}

/** What a tile says of its worst trouble. */
export interface TileFlag {
  words: string;
  tone: string;
  isProblem: boolean;
  /** The number of its other troubles. */
  more?: number;
  /** A line for each trouble. */
  details?: string;
}

/** The answers of the routes that tell the present, joined. While the GPUs cannot be read, there is no verdict. */
export interface Present {
  gpus: LiveGpu[];
  servers?: LiveServer[];
  findings: LiveFinding[];
  alerts: LiveAlert[];
  time: number;
  verdict?: string;
  summary?: string;
  unchecked?: { id: string }[];
}

export interface LiveAlert {
  name: string;
  severity: string;
  gpus: string[];
  gpus_label: string | null;
  jobs: LiveJob[];
  facts: { server_id?: string; pid?: number };
  summary: string;
  start: number;
}
